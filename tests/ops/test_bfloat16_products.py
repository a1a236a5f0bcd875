"""Products of bfloat16 factors. The plain kernels have them too, so these tests run on any processor."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import loadstone
from support.build import floats, parse
from support.compare import assert_same
from support.engines import loadstone_session, with_package

HAS_BFLOAT16 = loadstone.get_instruction_set() in ("plain", "avx512bf16", "amx", "i8mm")


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype("f8")


def factor(x):
    return rounded(x) if HAS_BFLOAT16 else x.astype("f8")


def on_request(model):
    options = loadstone.SessionOptions()
    options.add_session_config_entry("loadstone.bfloat16_products", "1")
    return loadstone.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize("rows", [1, 37])
def test_a_layer_rounds_its_factors_only_on_request(rows):
    x, w, v, b = floats(rows, 75), floats(75, 75), floats(40, 75), floats(75)
    layer = "p = MatMul(x, w) q = Add(p, b) r = Add(q, x) y = Relu(r) z = Gemm<transB=1>(x, v)"
    model = parse(f"g (float[n, 75] x) => (float[n, 75] y, float[n, 40] z) {{ {layer} }}", w=w, v=v, b=b)
    for session, as_used in ((on_request(model), factor), (loadstone_session(model), np.float64)):
        expected = [np.maximum(as_used(x) @ as_used(w) + b + x, 0), as_used(x) @ as_used(v).T]
        assert_same(session.run(None, {"x": x}), [each.astype("f4") for each in expected], 0, 2e-5)


def test_attention_rounds_its_factors_on_request():
    nodes = "s = MatMul(q, k) w = Softmax<axis=-1>(s) y = MatMul(w, v)"
    model = parse(
        f"g (float[2, 19, 24] q, float[2, 24, 33] k, float[2, 33, 24] v) => (float[2, 19, 24] y) {{ {nodes} }}"
    )
    q, k, v = floats(2, 19, 24), floats(2, 24, 33), floats(2, 33, 24)
    scores = factor(q) @ factor(k)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    (y,) = on_request(model).run(None, {"q": q, "k": k, "v": v})
    # A weight on the edge may round either way.
    errors = abs(y - factor(weights) @ factor(v) / weights.sum(-1, keepdims=True))
    assert np.median(errors) < 1e-6
    assert errors.max() < 2**-7 * abs(v).max()


@pytest.mark.parametrize(
    ("left", "right"), [(1, 1), (2.0**-128, 2.0**100), (2.0**100, 2.0**-128), (2.0**-70, 2.0**-58)]
)
def test_a_bfloat16_model_loses_nothing(left, right):
    x, w = (rounded(abs(floats(*shape)) * scale) for shape, scale in (((9, 40), left), ((40, 24), right)))
    nodes = "n = Cast<to=16>(x) p = MatMul(n, w) y = Cast<to=1>(p)"
    model = parse(f"g (float[9, 40] x) => (float[9, 24] y) {{ {nodes} }}", w=w.astype(ml_dtypes.bfloat16))
    session = loadstone_session(model)
    assert session.get_rewrite_counts()["bfloat16/of-model"] == 1
    assert_same(session.run(None, {"x": x.astype("f4")}), [(x @ w).astype("f4")], 2**-8)


def test_bfloat16_weights_leave_float32_activations_alone():
    x, w = floats(9, 40), floats(40, 24).astype(ml_dtypes.bfloat16)
    model = parse("g (float[9, 40] x) => (float[9, 24] y) { f = Cast<to=1>(w) y = MatMul(x, f) }", w=w)
    assert_same(loadstone_session(model).run(None, {"x": x}), [(x @ w.astype("f8")).astype("f4")], 0, 1e-5)


def test_on_the_plain_kernels():
    command = [sys.executable, "-m", "pytest", __file__, "-k", "not plain_kernels"]
    subprocess.run(command, env=with_package(LOADSTONE_ISA="plain"), check=True)
