"""Seeded random graphs of 5 to 30 nodes from every family of operators.

Between steps, each value is float32 of rank 4. A step with a jump in it, such as rounding or comparing, takes only
exact values: those that every engine computes bit for bit, because they are small multiples of 1/8.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnx

from optimize import float_steps, quantized_steps, rare_steps
from support.build import Builder, floats, ints

MOST_ELEMENTS = 6000
STEPS = [
    step
    for module in (float_steps, quantized_steps, rare_steps)
    for name, step in vars(module).items()
    if name.startswith("add_")
]


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    exact: bool = False

    def like(self, name, exact=False, **sizes):
        """Another value, with other sizes on the axes n, c, h and w where they are given."""
        return Value(name, tuple(sizes.get(axis, size) for axis, size in zip("nchw", self.shape, strict=True)), exact)


class MixedGraph(Builder):
    def __init__(self, seed):
        super().__init__(opset=27)
        self.random = random.Random(seed)
        self.stand_ins = {}  # For the nodes that the oracle lacks at this opset, by name.
        self.values = [self.new_input()]
        wanted = self.random.randint(5, 30)
        while len(self.nodes) < wanted:
            self.try_step(self.choice(float_steps.add_block, *[self.choice(*STEPS)] * 7))
        # Without a reader, most nodes would be dead.
        read = {name for node in self.nodes for name in node.input}
        self.results = {
            value.name for value in self.values if self.random.random() < (0.1 if value.name in read else 0.9)
        }
        self.results.add(self.values[-1].name)

    def try_step(self, step):
        count = len(self.nodes)
        value = step(self, self.pick())
        if value and len(self.nodes) <= 30 and 0 < math.prod(value.shape) <= MOST_ELEMENTS:
            self.values.append(value)
        else:
            for node in self.nodes[count:]:
                self.stand_ins.pop(node.name, None)
            del self.nodes[count:]

    def choice(self, *options):
        return self.random.choice(options)

    def pick(self, shape=None, exact=False):
        fitting = [value for value in self.values if shape in (None, value.shape) and value.exact >= exact]
        if not fitting:
            return self.new_input(shape)
        return fitting[-1] if self.random.random() < 0.65 else self.choice(*fitting)

    def exact(self, value):
        return value if value.exact else self.pick(exact=True)

    def new_input(self, shape=None):
        shape = shape or (
            self.choice(1, 2),
            self.choice(1, 2, 4, 6, 17),
            self.choice(1, 3, 4, 6),
            self.choice(1, 2, 4, 8),
        )
        declared = self.choice(shape, shape, ["n", *shape[1:]], ["n", shape[1], "h", "w"], ["n", "c", "h", "w"])
        return Value(self.input(self.eighths(*shape), declared), shape, exact=True)

    def weights(self, *shape, fan_in=1):
        return floats(*shape, seed=self.random.randrange(1000)) / np.float32(math.sqrt(fan_in))

    def eighths(self, *shape):
        return np.asarray(np.round(self.weights(*shape) * 8) / 8 + 0)

    def reshaped(self, name, *shape):
        return self.Reshape(name, ints(*shape))

    def floated(self, name):
        return self.Cast(name, to=onnx.TensorProto.FLOAT)

    def models(self):
        """Ours, and the oracle's."""
        ours, theirs = (self.model(*sorted(self.results)) for _ in range(2))
        if self.stand_ins:
            ours.opset_import[0].version = 29
        for node in theirs.graph.node:
            if node.name in self.stand_ins:
                node.CopyFrom(onnx.helper.make_node("Identity", [self.stand_ins[node.name]], node.output))
        return ours, theirs
