"""Uses ONNX Runtime's tools on model.onnx, and optimum's on the second folder. The results go into the first."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import matmul_bnb4_quantizer, matmul_nbits_quantizer
from onnxruntime.transformers import optimizer
from optimum.onnxruntime import (
    AutoOptimizationConfig,
    AutoQuantizationConfig,
    ORTModelForCausalLM,
    ORTOptimizer,
    ORTQuantizer,
)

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

exported = ORTModelForCausalLM.from_pretrained(sys.argv[2], export=True, use_cache=False, use_io_binding=False)
exported.save_pretrained(folder / "optimum")
ORTOptimizer.from_pretrained(exported).optimize(AutoOptimizationConfig.O2(), save_dir=folder / "optimum")
ORTQuantizer.from_pretrained(exported).quantize(AutoQuantizationConfig.avx2(is_static=False), folder / "optimum")
