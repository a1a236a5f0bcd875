"""Draws the Mandelbrot set with an ONNX model that is built on the spot."""

from __future__ import annotations

import numpy as np
import onnx.parser

import loadstone as ort

SHADES = " .,:-=+*%@"
STEPS = 40

# Repeats z = z * z + c for each point c = x + iy, and counts the steps in which |z| stays under 2.
MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
mandelbrot (float[height, width] x, float[height, width] y, int64 steps) => (float[height, width] counts) {
    zeros = Sub(x, x)
    last_re, last_im, counts = Loop(steps, , zeros, zeros, zeros) <
        body = step (int64 i, bool more, float[] re, float[] im, float[] count)
                 => (bool more, float[] next_re, float[] next_im, float[] next_count) {
            four = Constant<value_float = 4.0>()
            re2 = Mul(re, re)
            im2 = Mul(im, im)
            both = Mul(re, im)
            difference = Sub(re2, im2)
            next_re = Add(difference, x)
            next_im = Sum(both, both, y)
            size = Add(re2, im2)
            inside = Less(size, four)
            one = Cast<to = 1>(inside)
            next_count = Add(count, one)
        }>
}
"""


def show() -> None:
    session = ort.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString())
    x, y = np.meshgrid(np.linspace(-2.1, 0.7, 78, dtype=np.float32), np.linspace(-1.15, 1.15, 29, dtype=np.float32))
    (counts,) = session.run(None, {"x": x, "y": y, "steps": STEPS})
    for row in np.clip((counts - 3) / (STEPS - 3), 0, 1) ** 0.6 * (len(SHADES) - 1):
        print("".join(SHADES[int(shade)] for shade in row).rstrip())
    print(f"\nThis should be the Mandelbrot set. An ONNX Loop drew it, on {ort.get_instruction_set()} kernels.")


if __name__ == "__main__":
    show()
