"""Uses ONNX Runtime's tools on model.onnx, as their manuals do, and writes the results into the named folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import matmul_bnb4_quantizer, matmul_nbits_quantizer
from onnxruntime.transformers import optimizer

folder = Path(sys.argv[1])
folder.mkdir()
prepared = str(folder / "prepared.onnx")


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([dict(np.load("feed.npz"))])

    def get_next(self):
        return next(self.feeds, None)


quantization.quant_pre_process("model.onnx", prepared, skip_symbolic_shape=True)
quantization.quantize_dynamic(prepared, folder / "dynamic.onnx")
quantization.quantize_static(prepared, folder / "static.onnx", Reader(), op_types_to_quantize=["MatMul"])
for name, quantizer in {
    "nbits": matmul_nbits_quantizer.MatMulNBitsQuantizer(onnx.load("model.onnx"), block_size=32),
    "bnb4": matmul_bnb4_quantizer.MatMulBnb4Quantizer(onnx.load("model.onnx"), 1, 64),
}.items():
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / f"{name}.onnx"))
optimizer.optimize_model("model.onnx", "bert", 12, 384, opt_level=1).save_model_to_file(str(folder / "fused.onnx"))
