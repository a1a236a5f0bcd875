from loadstone.capi.onnxruntime_pybind11_state import *
