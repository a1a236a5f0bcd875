"""Whole models: fetching them, and the measures of agreement."""

import numpy as np

from doctor.files import fetched as fetched
from suite import inputs
from suite.agreement import TOLERANCE, disagreement
from support.engines import loadstone_session, ort_session


def assert_agrees(actual, expected, tolerance=TOLERANCE):
    """For whole models: each element is within `tolerance` of its own size plus its tensor's root mean square."""
    for actual_value, expected_value in zip(actual, expected, strict=True):
        assert disagreement(actual_value, expected_value) <= tolerance


def check_against_ort(model, *feeds):
    session, oracle = loadstone_session(model), ort_session(model)
    for feed in feeds:
        assert_agrees(session.run(None, feed), oracle.run(None, feed))
    return session.get_operator_counts()


def check_approximation(model, exact, feed, start=loadstone_session):
    """Its error against the exact model is at most 1.2 times ONNX Runtime's, as the root of the mean square.

    Without optimization, ONNX Runtime runs a QDQ model in float32, so no product saturates.
    """
    session = start(model)
    truth = ort_session(exact).run(None, feed)[0]
    ours, theirs = (np.linalg.norm(engine.run(None, feed)[0] - truth) for engine in (session, ort_session(model)))
    assert ours <= 1.2 * theirs
    assert theirs < 0.5 * np.linalg.norm(truth), "the approximation is too coarse to show anything"
    return session.get_operator_counts()


def empty_cache(session, batch=1):
    ports = [port for port in session.get_inputs() if port.name.startswith("past")]
    return {port.name: np.zeros((batch, port.shape[1], 0, port.shape[3]), np.float32) for port in ports}


def generate(session, prompt, count=32):
    """Greedy tokens, and the logits that chose each."""
    ids, past, steps = np.array([prompt]), empty_cache(session), []
    for _ in range(count):
        logits, *present = session.run(None, inputs.text_step(ids, past))
        steps.append(logits[0, -1])
        ids, past = logits[:, -1:].argmax(axis=-1), dict(zip(past, present, strict=True))
    return [int(step.argmax()) for step in steps], steps
