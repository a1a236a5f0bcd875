"""Seeded random graphs over images, which exercise layout, fusion and the planner's aliasing together."""

import random

import numpy as np

from support.build import Builder, floats, ints


class RandomGraph:
    """Each value is a name and its channels. All have one batch, height and width, or height and width 1."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.g = Builder()
        channels = self.random.choice([1, 3, 4, 17])
        self.values = [(self.g.input(floats(1, channels, 1, 1), ["n", channels, "h", "w"]), channels)]
        self.channels = channels
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(self.random.randint(3, 14)):
            self.values.extend(self.random.choice([self.add_conv, *steps])(*self.pick()))
        outputs = {self.values[-1][0], *(self.pick()[0] for _ in range(self.random.randint(0, 2)))}
        self.model = self.g.model(*sorted(outputs))

    def feeds(self):
        shapes = [(self.random.randint(1, 2), self.channels, *self.random.choices([1, 2, 5, 7], k=2)) for _ in range(2)]
        return [{"x0": floats(*shape, seed=seed)} for seed, shape in enumerate([*shapes, shapes[0]])]

    def pick(self, channels=None):
        fitting = [value for value in self.values if channels in (None, value[1])]
        return fitting[-1] if self.random.random() < 0.6 else self.random.choice(fitting)

    def weights(self, *shape):
        return floats(*shape, seed=self.random.randrange(1000)) / np.float32(np.sqrt(np.prod(shape[1:])))

    def add_conv(self, x, channels):
        size = self.random.choice([1, 3])
        groups = self.random.choice([1, 1, channels])
        outputs = self.random.choice([channels, channels, 2 * groups])
        bias = self.random.choice([None, self.weights(outputs)])
        filters = self.weights(outputs, channels // groups, size, size)
        return [(self.g.Conv(x, filters, bias, group=groups, pads=[size // 2] * 4), outputs)]

    def add_pool(self, x, channels):
        pool = self.random.choice([self.g.MaxPool, self.g.AveragePool])
        return [(pool(x, kernel_shape=[3, 3], pads=[1] * 4), channels)]

    def add_activation(self, x, channels):
        name = self.random.choice(["Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Gelu", "Neg", "Identity"])
        return [(getattr(self.g, name)(x), channels)]

    def add_swish(self, x, channels):
        return [(self.g.Mul(x, self.g.Sigmoid(x)), channels)]

    def add_binary(self, x, channels):
        operands = self.random.sample([x, self.pick(channels)[0]], 2)
        return [(self.random.choice([self.g.Add, self.g.Add, self.g.Sub, self.g.Max])(*operands), channels)]

    def add_constant(self, x, channels):
        shape = self.random.choice([(), (1,), (channels, 1, 1), (1, channels, 1, 1)])
        return [(self.random.choice([self.g.Add, self.g.Mul])(x, self.weights(*shape)), channels)]

    def add_batch_norm(self, x, channels):
        statistics = [self.weights(channels) for _ in range(3)]
        return [(self.g.BatchNormalization(x, *statistics, 1 + abs(self.weights(channels))), channels)]

    def add_gate(self, x, channels):
        summary = self.random.choice([self.g.GlobalAveragePool, lambda v: self.g.ReduceMax(v, ints(1))])(x)
        return [(self.g.Mul(x, self.g.Sigmoid(summary)), channels)]

    def add_concat(self, x, channels):
        parts = [(x, channels), *(self.pick() for _ in range(self.random.randint(0, 2)))]
        if self.random.random() < 0.5:
            parts[-1] = self.add_conv(*parts[-1])[0]
        total = sum(count for _, count in parts)
        return [(self.g.Concat(*(name for name, _ in parts), axis=1), total)] if total < 100 else []

    def add_split(self, x, channels):
        if channels == 1:
            return []
        first = self.random.randint(1, channels - 1)
        sizes = [first, channels - first]
        return self.random.sample(list(zip(self.g.Split(x, ints(*sizes), axis=1, outputs=2), sizes, strict=True)), 2)

    def add_slice(self, x, channels):
        start = self.random.randrange(channels)
        return [(self.g.Slice(x, ints(start), ints(channels), ints(1)), channels - start)]

    def add_softmax(self, x, channels):
        return [(self.g.Softmax(x, axis=self.random.choice([1, 2, -1])), channels)]

    def add_reshapes(self, x, channels):
        flat = self.g.Reshape(x, ints(0, -1))
        return [(self.g.Reshape(self.random.choice([flat, self.g.Relu(flat)]), self.g.Shape(x)), channels)]

    def add_linear(self, x, channels):
        rows = self.g.Transpose(x, perm=[0, 2, 3, 1])
        y = self.g.Add(self.g.MatMul(rows, self.weights(channels, channels)), self.weights(channels))
        y = self.random.choice([y, self.g.Add(rows, y)])
        return [(self.g.Transpose(y, perm=[0, 3, 1, 2]), channels)]

    def add_sequence(self, x, channels):
        """A node that ends a planned stage."""
        return [(self.g.SequenceAt(self.g.SequenceConstruct(self.pick()[0], x), np.int64(1)), channels)]
