import numpy as np
import pytest

import loadstone
from support.build import floats, ints, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort


def check_with_ort(model, *feeds):
    """One session takes all the feeds, so that its plans are reused and replaced."""
    for optimize in (False, True):
        session = loadstone_session(model, optimize)
        for feed in feeds:
            assert_same(session.run(None, feed), run_ort(model, feed), 1e-5, 1e-5)


def test_branch_reads_an_outer_initializer_that_no_outer_node_uses():
    model = parse(
        """g (bool c, float[n, 3] x) => (float[n, 3] y) {
            y = If(c) <then_branch = t () => (float[n, 3] a) { a = MatMul(x, w) },
                       else_branch = e () => (float[n, 3] b) { b = Add(x, bias) }> }""",
        w=floats(3, 3),
        bias=floats(3),
    )
    check_with_ort(model, *({"c": np.array(c), "x": floats(n, 3)} for c in (True, False) for n in (1, 4)))


def test_nested_subgraphs_read_values_from_two_levels_up():
    model = parse(
        """g (int64 n, float[2] x) => (float[2] y, float[k, 2] steps) {
            doubled = Add(x, x)
            y, steps = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
                d = Identity(c)
                early = Less(i, two)
                t = If(early) <then_branch = t () => (float[2] p) { p = Add(s, doubled) },
                               else_branch = e () => (float[2] q) { q = Mul(s, x) }>
                u = Neg(t) }> }""",
        two=np.int64(2),
    )
    check_with_ort(model, *({"n": np.array(n), "x": floats(2)} for n in (4, 0, 1)))


def test_loop_state_has_no_declared_type_and_grows():
    model = parse(
        """g (float[n] x) => (float[m] y) {
            y = Loop(, go, x) <body = b (int64 i, bool c, s) => (bool more, t) {
                t = Concat<axis = 0>(s, x)
                size = Size(t)
                more = Less(size, limit) }> }""",
        go=np.array(True),
        limit=np.int64(20),
    )
    assert_same(run_loadstone(model, {"x": ramp(3)}), [np.tile(ramp(3), 7)])


def test_scan_takes_axes_and_directions():
    model = parse(
        """g (float[2] s, float[2, n] a, float[n, 2] b) => (float[2] last, float[2, n] all) {
            last, all = Scan<num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
                             scan_output_axes = [1], scan_output_directions = [1],
                body = f (float[2] state, float[2] p, float[2] q) => (float[2] next, float[2] out) {
                    product = Mul(state, p)
                    next = Add(product, q)
                    out = Neg(next) }>(s, a, b) }"""
    )
    check_with_ort(model, *({"s": floats(2), "a": floats(2, n), "b": floats(n, 2)} for n in (3, 1)))


def test_scan_of_opset_8_takes_a_length_for_each_item():
    model = parse(
        """g (int64[2] lengths, float[2, 1] s, float[2, 3, 1] x) => (float[2, 1] last, float[2, 3, 1] all) {
            last, all = Scan<num_scan_inputs = 1, directions = [1],
                body = f (float[1] state, float[1] p) => (float[1] next, float[1] out) {
                    next = Add(state, p)
                    out = Identity(next) }>(lengths, s, x) }""",
        opset=8,
    )
    check_with_ort(model, {"lengths": ints(3, 2), "s": floats(2, 1), "x": floats(2, 3, 1)})


def test_planning_resumes_after_a_size_that_depends_on_data():
    model = parse(
        """g (float[n] x) => (float[k] y, float[k] ones) {
            positive = Greater(x, zero)
            places = NonZero(positive)
            flat = Reshape(places, minus_one)
            picked = Gather(x, flat)
            y = Sqrt(picked)
            shape = Shape(y)
            ones = Expand(one, shape) }""",
        zero=np.float32(0),
        one=np.float32(1),
        minus_one=ints(-1),
    )
    check_with_ort(model, *({"x": np.float32(x)} for x in ([1, -1, 4], [-1, -1, -1], [9, 4, 1], [1, -1, 4])))


def test_zipmap_gives_maps_with_sorted_keys():
    model = parse(
        """g (float[n, 3] x) => (seq(map(int64, float)) y) {
            y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 2, 5]>(x) }"""
    )
    (maps,) = run_loadstone(model, {"x": ramp(2, 3)})
    assert maps == run_ort(model, {"x": ramp(2, 3)})[0]
    assert list(maps[0]) == [2, 5, 7]


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("y = If(x) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Neg(x) }>", "one bool"),
        ("y = If(x) <then_branch = t () => (a) { a = Neg(x) }>", '"else_branch" is required'),
        ("y = Loop(, , x) <body = b (i, c) => (c) {}>", "needs 3 and 2"),
        ("s = SequenceConstruct(x) \n y = SequenceAt(s, five)", "position 5 is out of range"),
        ("s = SequenceConstruct(x) \n y = Neg(s)", "must be a tensor"),
        ("s = SequenceConstruct(x, five) \n y = Identity(s)", "cannot take int64"),
        ("o = Optional() \n y = OptionalGetElement(o)", "optional is empty"),
    ],
)
def test_refusals(body, phrase):
    with pytest.raises(loadstone.Error, match=phrase):
        run_loadstone(parse(f"g (float[2] x) => (y) {{ {body} }}", five=np.int64(5)), {"x": floats(2)})
