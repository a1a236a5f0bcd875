"""Loadstone has each operator of ONNX Runtime's CPU provider."""

import loadstone
from support.engines import onnxruntime


def test_no_operator_is_missing():
    kernels = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    theirs = {
        f"{kernel.domain}.{kernel.op_name}".lstrip(".")
        for kernel in kernels
        if kernel.provider == "CPUExecutionProvider"
    }
    assert len(theirs) > 300
    assert theirs - set(loadstone.get_supported_operators()) == set()
