"""Loadstone has each operator of ONNX Runtime's CPU provider."""

import loadstone
from support.engines import onnxruntime

# Its first input is a sparse tensor, which Loadstone's values cannot be.
LACKING = {"com.microsoft.SparseToDenseMatMul"}


def test_no_operator_is_missing():
    kernels = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    theirs = {
        f"{kernel.domain}.{kernel.op_name}".lstrip(".")
        for kernel in kernels
        if kernel.provider == "CPUExecutionProvider"
    }
    assert len(theirs) > 300
    assert theirs - set(loadstone.get_supported_operators()) == LACKING
