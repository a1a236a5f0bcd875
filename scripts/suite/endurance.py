"""Memory in use over many runs, shapes and sessions. For Linux with glibc 2.33 or later."""

from __future__ import annotations

import ctypes
import gc
import random
import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import numpy_helper

import loadstone
from suite.oversized import encoded, parsed

WIDTH = 32
LONGEST = 200


class _MallocStatistics(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h"))


@dataclass(frozen=True)
class Memory:
    heap: int
    resident: int


def memory_now() -> Memory:
    gc.collect()
    read = ctypes.CDLL(None).mallinfo2
    read.restype = _MallocStatistics
    statistics = read()
    pages = int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1])
    return Memory(statistics.in_use + statistics.mapped, pages * resource.getpagesize())


def _attention_model() -> bytes:
    body = """h = MatMul(x, w)  t = Transpose(h)  s = MatMul(h, t)  p = Softmax(s)  a = MatMul(p, h)
        y = Relu(a)  found = NonZero(y)"""
    model = parsed(body, ports=f"(float[n, {WIDTH}] x) => (y, found)")
    model.graph.initializer.append(numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "w"))
    return encoded(model)


def _open(model: bytes) -> loadstone.InferenceSession:
    options = loadstone.SessionOptions()
    options.intra_op_num_threads = 2
    return loadstone.InferenceSession(model, options)


def _rows(count: int) -> dict[str, np.ndarray]:
    return {"x": np.ones((count, WIDTH), np.float32)}


def one_shape() -> Callable[[], object]:
    session, feed = _open(_attention_model()), _rows(2)
    return lambda: session.run(None, feed)


def changing_shapes() -> Callable[[], object]:
    session, pick = _open(_attention_model()), random.Random(0)
    return lambda: session.run(None, _rows(pick.randint(1, LONGEST)))


def new_sessions() -> Callable[[], object]:
    model, feed = _attention_model(), _rows(LONGEST)
    return lambda: _open(model).run(None, feed)


# Each makes a step, which is then repeated this often.
CASES = {
    "runs of one shape": (one_shape, 1_000_000),
    "runs of changing shapes": (changing_shapes, 10_000),
    "sessions made, run and released": (new_sessions, 1000),
}


def growth(name: str) -> Memory:
    """From the end of a warm-up, a tenth as long, to the end."""
    make_step, count = CASES[name]
    step = make_step()
    readings = []
    for steps in (count // 10, count):
        for _ in range(steps):
            step()
        readings.append(memory_now())
    return Memory(readings[1].heap - readings[0].heap, readings[1].resident - readings[0].resident)
