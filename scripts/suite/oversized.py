"""Small files that ask for more than each of Loadstone's limits allows."""

from __future__ import annotations

import io
import resource
import struct
import subprocess
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

ADDRESS_SPACE = 4_000_000_000
OPSETS = 'opset_import: ["" : 21, "local" : 1]'
ONE = "Constant<value = float {1}>()"


@dataclass(frozen=True)
class Oversized:
    model: Callable[[], bytes]
    # What the refusal says.
    phrase: str
    input_file: Callable[[], bytes] | None = None
    options: tuple[str, ...] = ()

    def write(self, folder: Path) -> list[str]:
        """Returns the command's arguments."""
        (folder / "model.onnx").write_bytes(self.model())
        if self.input_file:
            (folder / "input").write_bytes(self.input_file())
        inputs = ["-i", str(folder / "input")] if self.input_file else []
        return ["run", str(folder / "model.onnx"), *inputs, *self.options]


def run_capped(*command: str | Path) -> subprocess.CompletedProcess[str]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))

    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, check=False)


def parsed(body: str, *functions: str, ports: str = "() => (y)") -> onnx.ModelProto:
    definitions = "".join(f'\n<domain: "local", {OPSETS}> {function}' for function in functions)
    return onnx.parser.parse_model(f"<ir_version: 10, {OPSETS}> g {ports} {{ {body} }} {definitions}")


def encoded(model: onnx.ModelProto) -> bytes:
    return bytes(model.SerializeToString())


def _field(number: int, content: bytes) -> bytes:
    """Protobuf's own library refuses to nest as deep as these models do."""
    length, size = bytearray(), len(content)
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def _with_graph(graph: bytes) -> bytes:
    return b"\x08\x0a" + _field(7, graph) + _field(8, b"\x10\x15")


def nested_branches(depth: int) -> bytes:
    """Gives y = 1, through that many Ifs within one another."""
    leaf = graph = bytes(parsed(f"y = {ONE}").graph.SerializeToString())
    start = parsed("c = Constant<value = bool {1}>()").graph.SerializeToString()
    choice = helper.make_node("If", ["c"], ["y"]).SerializeToString()
    for _ in range(depth):
        branches = ((b"then_branch", graph), (b"else_branch", leaf))
        graph = start + _field(1, choice + b"".join(_field(5, _field(1, name) + _field(6, g)) for name, g in branches))
    return _with_graph(graph)


def nested_calls(depth: int, calls: int = 1, leaf: str = "r = Neg(v)") -> bytes:
    """Each function calls the next that many times."""

    def body(level: int) -> str:
        names = ["v", *(f"t{call}" for call in range(calls - 1)), "r"]
        return " ".join(f"{names[call + 1]} = local.F{level + 1}({names[call]})" for call in range(calls))

    functions = [f"F{level} (v) => (r) {{ {body(level)} }}" for level in range(1, depth)]
    return encoded(parsed(f"x = {ONE} y = local.F1(x)", *functions, f"F{depth} (v) => (r) {{ {leaf} }}"))


def many_nodes() -> bytes:
    return _with_graph(_field(1, helper.make_node("Neg", ["x"], ["y"]).SerializeToString()) * 1_000_001)


def large_function() -> bytes:
    return nested_calls(12, 2, f"c = Constant<value_ints = {[1] * 100_000}>() r = Neg(v)")


def reshaped(rank: int) -> bytes:
    return encoded(parsed(f"x = {ONE} s = Constant<value_ints = {[1] * rank}>() y = Reshape(x, s)"))


def sparse_weight() -> bytes:
    model = parsed("y = Neg(w)")
    values, indices = numpy_helper.from_array(np.ones(1, np.float32), "w"), numpy_helper.from_array(np.zeros(1, "i8"))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [500_000_001]))
    return encoded(model)


def doubling_constants() -> bytes:
    steps = " ".join(f"v{step + 1} = Concat<axis = 0>(v{step}, v{step})" for step in range(40))
    return encoded(parsed(f"v0 = Constant<value = float[1] {{1}}>() {steps} y = ReduceSum(v40)"))


def many_constants() -> bytes:
    """Each is small enough to fold."""
    names = [f"v{number}" for number in range(6000)]
    steps = " ".join(f"{name} = ConstantOfShape(s)" for name in names)
    return encoded(parsed(f"s = Constant<value_ints = [250000]>() {steps} y = Concat<axis = 0>({', '.join(names)})"))


def filled_tensor() -> bytes:
    return encoded(parsed("s = Constant<value_ints = [500000000]>() y = ConstantOfShape(s)"))


def identity() -> bytes:
    return encoded(parsed("", ports="(x) => (x)"))


def archive_of_zeros() -> bytes:
    """Five members, each of which says that it unpacks to a gigabyte."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(5):
            archive.writestr(f"{number}.npy", bytes(1000))
    return buffer.getvalue().replace(struct.pack("<I", 1000), struct.pack("<I", 10**9))


CASES = {
    "nested graphs": Oversized(lambda: nested_branches(65), "nested deeper than the limit of 64"),
    "nested functions": Oversized(lambda: nested_calls(65), "nested deeper than the limit of 64"),
    "nodes": Oversized(many_nodes, "more nodes than the limit of 1000000."),
    "nodes of functions": Oversized(lambda: nested_calls(40, 2), "1000000, once its functions are written out"),
    "bytes of functions": Oversized(large_function, "would add more than the limit of 128.0 MB"),
    "rank": Oversized(lambda: reshaped(65), "65 axes, and the limit is 64"),
    "rank of 100,000": Oversized(lambda: reshaped(100_000), "100000 axes, and the limit is 64"),
    "sparse tensors": Oversized(sparse_weight, "more than the limit of 2.0 GB as dense ones"),
    "folding, by doubling": Oversized(doubling_constants, "out of memory"),
    "folding, by many nodes": Oversized(many_constants, "out of memory"),
    "unpacked .npz": Oversized(identity, "unpacks to more than the limit of 4.0 GB", archive_of_zeros),
    "memory cap": Oversized(filled_tensor, "the session's limit is 1.0 GB", options=("--memory-limit", "1GB")),
}
