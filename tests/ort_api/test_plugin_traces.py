"""A plug-in gets the same calls and sees the same graph as under ONNX Runtime."""

import re
from itertools import product

import numpy as np
import onnx
import pytest

from optimize.mixed_graphs import MixedGraph
from ort_api.toy import NAME, X, chain, named
from support.build import floats, parse
from support.engines import run_loadstone, run_ort


def branches():
    text = """g (float[3] x, bool go) => (float[3] y) { a = Add(x, w)
        y = If(go) <then_branch = yes () => (float[3] p) { t = Mul(a, w) \n p = Add(t, x) },
                    else_branch = no () => (float[3] q) { u = Neg(a) \n q = Softsign(u) }> }"""
    return named(parse(text, w=X)), {"x": X, "go": np.array(True)}


def loop():
    text = """g (float[3] x, int64 n) => (float[3] y) { y = Loop(n, , x) <body = b (int64 i, bool c, float[3] s)
        => (bool d, float[3] t) <float[3] k = {1, 2, 3}> { d = Not(c) \n m = Mul(s, k) \n t = Add(m, x) }> }"""
    return named(parse(text)), {"x": X, "n": np.array(1)}


def attributes_and_gaps():
    """With defaults that the file leaves out, an operand that it skips, and an input that has a default."""
    text = """g (float[1, 2, 4, W] x, float[1] scale) => (float[1, 2, 4, W] y, int64[4] size) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w) \n l = LeakyRelu(c) \n r = Clip(l, , top) \n size = Shape(r)
        z = ConstantOfShape<value = float[1] {2}>(size) \n m = Mul(r, scale) \n y = Add(m, z) }"""
    model = parse(text, w=floats(2, 2, 3, 3), top=np.float32(6), scale=np.float32([3]))
    return named(model), {"x": floats(1, 2, 4, 5)}


def external_weights():
    model = parse(
        "g (float[600] x) => (float[600] y) { a = Add(x, v) \n y = Mul(a, w) }", v=floats(600), w=-floats(600)
    )
    return named(model), {"x": floats(600, seed=1)}


def life_of(toy, name, path, feed):
    """The outputs, and the trace of each stage. A fused node's name has a hash of the model, which is not ORT's."""
    toy.register(name)
    stages = {"register": toy.trace()}
    session = toy.session(str(path), toy.options({"flavour": "mint"}))
    load = toy.trace()
    first = next(i for i, line in enumerate(load) if line in ("CopyTensors", "CreateKernel", "CreateState"))
    stages["claim"], stages["prepare"] = load[:first], load[first:]
    outputs = session.run(None, feed)
    stages["run"] = toy.trace()
    del session
    stages["release"] = toy.trace()
    toy.unregister()
    stages["unregister"] = toy.trace()
    return outputs, {stage: [re.sub(r"Provider_\d{6,}", "", line) for line in lines] for stage, lines in stages.items()}


def straight():
    return chain(), {"x": X}


ON_THE_HOST = [straight, branches, loop, attributes_and_gaps, external_weights]


@pytest.mark.parametrize(
    ("case", "name"),
    [
        *product(ON_THE_HOST, ["toy", "toy borrows", "toy kernels"]),
        *product([straight, external_weights], ["toy device", "toy borrows device", "toy kernels device"]),
    ],
)
def test_the_same_trace(toy, toy_under_ort, tmp_path, case, name):
    model, feed = case()
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    expected, their_trace = life_of(toy_under_ort, name, tmp_path / "model.onnx", feed)
    actual, our_trace = life_of(toy, name, tmp_path / "model.onnx", feed)
    assert "Compute" in our_trace["run"]
    for stage in ("register", "claim", "run", "unregister"):
        assert our_trace[stage] == their_trace[stage], stage
    # The interface gives these calls no order.
    for stage in ("prepare", "release"):
        assert sorted(our_trace[stage]) == sorted(their_trace[stage]), stage
    assert our_trace["release"][-1] == "ReleaseEp"
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)


@pytest.mark.parametrize("name", ["toy device", "toy borrows device", "toy kernels device"])
@pytest.mark.parametrize("case", [branches, loop, attributes_and_gaps])
def test_the_same_results_as_the_cpu(toy, case, name):
    """ONNX Runtime is no guide here, since it does not wait for the stream of a subgraph."""
    model, feed = case()
    np.testing.assert_allclose(toy.register(name).session(model).run(None, feed)[0], run_ort(model, feed)[0], 1e-5)


@pytest.mark.filterwarnings("ignore:.*runs none of")
@pytest.mark.parametrize("seed", range(60))
def test_each_size_that_it_is_told_holds_in_a_run(toy, seed):
    graph = MixedGraph(seed)
    model = graph.models()[0]
    for port in model.graph.input:
        for axis in port.type.tensor_type.shape.dim:
            if axis.dim_param:  # The generator gives one name to axes that differ.
                axis.dim_param += port.name
    toy.register("toy").session(model)
    told = dict(re.findall(r"makes (\S+) element \d+ shape([^,]*),", "\n".join(toy.trace())))
    made = [name for node in model.graph.node for name in node.output if name in told]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in made)
    named_sizes = {}
    for name, value in zip(made, run_loadstone(model, graph.feed, optimize=False), strict=True):
        for word, size in zip(told[name].split(), value.shape, strict=True):
            assert word in ("?", str(size)) or (word[0] == "?" and named_sizes.setdefault(word, size) == size), name


@pytest.mark.filterwarnings("ignore:.*runs none of")
@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_it_is_told_a_convolutions_rank_from_the_filters(toy, op_type):
    text = f"g (float[] x) => (float[] y) {{ c = {op_type}(x, w) \n s = Sin(c) \n y = Neg(s) }}"
    model, feed = named(parse(text, w=floats(2, 2, 3))), {"x": floats(1, 2, 7)}
    session = toy.register("toy").session(model)
    told = dict(re.findall(r"makes (\S+) element \d+ shape([^,]*),", "\n".join(toy.trace())))
    assert [len(told[name].split()) for name in "cs"] == [3, 3]
    np.testing.assert_allclose(session.run(None, feed)[0], run_ort(model, feed)[0], atol=1e-5)


def groups_in(session):
    parts = session.get_provider_graph_assignment_info()
    return sorted(sorted(node.name for node in part.get_nodes()) for part in parts if part.ep_name == NAME)


@pytest.mark.parametrize("name", ["toy", "toy kernels"])
def test_the_same_groups_are_listed(toy, toy_under_ort, name):
    assert groups_in(toy.register(name).session(chain())) == groups_in(toy_under_ort.register(name).session(chain()))


def test_each_reader_has_its_own_dequantizer(toy, toy_under_ort):
    text = """g (int8[3] x) => (float[3] y, float[3] d) {
        d = DequantizeLinear(x, scale) \n n = Neg(d) \n y = Mul(n, d) }"""
    model, feed = named(parse(text, scale=np.float32(0.5))), {"x": np.int8([2, -4, 6])}
    for host in (toy, toy_under_ort):
        session = host.register("toy").session(model)
        nodes = [node for part in session.get_provider_graph_assignment_info() for node in part.get_nodes()]
        assert [node.op_type for node in nodes].count("DequantizeLinear") == 3
        np.testing.assert_array_equal(session.run(None, feed), [-X * X, X])
