"""Functions of each element, by type and by broadcast."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import helper

from operator_sweep.case import Case, Random, codes, fixed, floats, node, of

OF_ANY_NUMBER = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN
    LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu
    com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu"""
DOMAINS = {"Acos Asin Atanh": (-0.99, 0.99), "Acosh Log Reciprocal Sqrt": (1, 9)}
OTHER_TYPES = {
    "f2": "Abs Exp Relu Sigmoid Tanh",
    "f8": "Abs Exp Floor Neg Relu Sigmoid Sin Tanh",
    "i4": "Abs BitwiseNot Neg Relu Sign",
    "i8": "Abs Neg",
    "i1": "Abs Relu",
    "?": "Not",
}
BINARY = {
    "f4": "Add Sub Mul Div Max Min Sum Mean PRelu Equal Greater GreaterOrEqual Less LessOrEqual",
    "f2": "Add Mul Greater",
    "f8": "Add Mul Div Max Less",
    "i4": "Add Mul Div Mod Max Equal BitwiseAnd BitwiseXor",
    "i8": "Add Sub Mul Div Mod Min Equal Less BitwiseOr",
    "u1": "Add Mul Max Equal Greater BitwiseAnd",
    "?": "And Or Xor Equal",
}
CASTS = "f4>f2 f2>f4 f4>f8 f8>f4 f4>i4 i4>f4 f4>i8 i8>f4 i8>i4 i4>i8 u1>f4 f4>u1 ?>f4 f4>? i8>? ?>i8"


def cases(is_small: bool) -> Iterator[Case]:
    shape = (1, 8, 4, 16) if is_small else (1, 64, 56, 56)
    x = floats(*shape)
    yield from (node(name, x) for name in OF_ANY_NUMBER.split())
    for names, (low, high) in DOMAINS.items():
        yield from (node(name, floats(*shape, low=low, high=high)) for name in names.split())
    for dtype, names in OTHER_TYPES.items():
        yield from (node(name, of(dtype, *shape)) for name in names.split())
    for dtype in ("f4", "f8", "i8", "u1"):
        yield node("Clip", of(dtype, *shape), np.array(1, dtype), np.array(5, dtype))

    for dtype, names in BINARY.items():
        yield from (node(name, of(dtype, *shape), of(dtype, *shape)) for name in names.split())
    for other in ((), (shape[1], 1, 1), (shape[3],), (shape[2], 1)):
        for name, dtype in (("Add", "f4"), ("Mul", "f2"), ("Add", "i8"), ("Greater", "f4"), ("And", "?")):
            yield node(name, of(dtype, *shape), of(dtype, *other))
        yield node("Where", of("?", *shape), x, floats(*other))
    pixels = shape[1] * shape[2] * shape[3] // 3
    yield from (node("Sub", of(dtype, pixels, 3), of(dtype, 3)) for dtype in ("f4", "i4"))
    yield from (node("Where", of("?", *shape), of(dtype, *shape), of(dtype, *shape)) for dtype in ("f4", "i8", "u1"))
    yield from (node("Pow", floats(*shape, low=0.1), np.float32(power)) for power in (2, 3, 0.5, 1.7))
    yield node("Pow", floats(*shape, low=0.1), x)
    yield node("Mod", x, floats(*shape, low=0.5), fmod=1)
    yield node("BitShift", of("u1", *shape), of("u1", *shape), direction="RIGHT")
    yield node("Sum", x, x, x)
    yield node("com.microsoft.BiasGelu", x, fixed(floats(shape[3])))

    for source, target in (pair.split(">") for pair in CASTS.split()):
        given = Random(source, shape, 0, 0.5 if source == "?" else 100)
        yield node("Cast", given, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    yield node("CastLike", x, of("f2", 1))
    for size, axis in (((), 1), ((shape[1],), 1), ((shape[3],), 3)):
        scale, zero = fixed(floats(*size, low=0.01, high=0.02)), fixed(codes(*size))
        yield node("QuantizeLinear", x, scale, zero, axis=axis)
        yield node("DequantizeLinear", codes(*shape), scale, zero, axis=axis)
    yield node("DynamicQuantizeLinear", x, outputs=3)
    unit = np.float32(0.02), np.uint8(128)
    for name in ("QLinearAdd", "QLinearMul"):
        yield node(f"com.microsoft.{name}", codes(*shape), *unit, codes(*shape), *unit, np.float32(0.051), unit[1])
    yield node("com.microsoft.QLinearSigmoid", codes(*shape), *unit, np.float32(1 / 256), np.uint8(0))
    yield node("com.microsoft.QLinearLeakyRelu", codes(*shape), *unit, *unit)
