"""Trying a GPU provider in a new process, since a driver reads its settings only once."""

import json

import onnx

from support.build import floats, parse
from support.engines import run_python

# `start` is the prelude's, and makes a session of model.onnx.
OUTCOME = """
def outcome(session=None, rows=20):
    x = np.ones((rows, 300), np.float32)
    try:
        (y,) = (session or start()).run(None, {"x": x})
    except loadstone.EPFail as error:
        return str(error)
    return bool(np.allclose(y, loadstone.InferenceSession("model.onnx").run(None, {"x": x})[0], atol=1e-4))
"""


def evaluator(prelude, folder, width):
    """A function that runs statements in another Python, and returns the value of the last."""
    text = "g (float[N, 300] x) => (y) { a = MatMul(x, w) \n b = Softmax(a) \n y = MatMul(b, v) }"
    onnx.save(parse(text, w=floats(300, width) / 9, v=floats(width, 7)), folder / "model.onnx")

    def run(*statements):
        script = "\n".join([prelude, OUTCOME, *statements[:-1], f"import json; print(json.dumps({statements[-1]}))"])
        return json.loads(run_python(script, folder))

    return run
