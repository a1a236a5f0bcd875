"""Runs one model's cases on the instruction set that LOADSTONE_ISA names: run_cases.py CASES MODEL OUTPUT"""

import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np

import loadstone
from suite import inputs

SPEECH = "Hello. This sentence was generated, to test the detection of speech."


def generated_speech(rate):
    """Half a second of quiet, then espeak-ng's voice."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["espeak-ng", "-w", Path(folder) / "speech.wav", SPEECH], check=True)
        with wave.open(str(Path(folder) / "speech.wav")) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
            times = np.arange(0, len(samples), file.getframerate() / rate)
    audio = np.r_[np.zeros(rate // 2), np.interp(times, np.arange(len(samples)), samples)]
    return (audio + np.random.default_rng(0).normal(0, 1e-3, len(audio))).astype(np.float32)


def minilm(session):
    return [session.run(None, inputs.tokens(*shape))[0] for shape in ((1, 1), (1, 16), (3, 37), (8, 128), (1, 512))]


def resnet50(session):
    return [session.run(None, inputs.images(*shape))[0] for shape in ((1, 224, 224), (3, 97, 130), (1, 32, 32))]


def silero_vad(session):
    """For each rate and batch size: the probabilities of 100 chunks, and the state that was carried through them."""
    results = []
    for rate, batch in ((16000, 1), (16000, 3), (8000, 2)):
        chunk, context = rate * 32 // 1000, rate * 4 // 1000
        audio = np.stack([np.roll(generated_speech(rate), 1000 * row) for row in range(batch)])
        state, probabilities = np.zeros((2, batch, 128), np.float32), []
        for start in range(0, 100 * chunk, chunk):
            window = np.ascontiguousarray(audio[:, start : start + context + chunk])
            probability, state = session.run(None, {"input": window, "state": state, "sr": np.array(rate)})
            probabilities.append(probability)
        results += [np.array(probabilities), state]
    return results


def silero_vad_sequence(session):
    """The form of the model that takes all chunks at once, with an LSTM node."""
    windows = np.lib.stride_tricks.sliding_window_view(generated_speech(16000), 576)[::512][:100]
    state = np.zeros((1, 1, 128), np.float32)
    return session.run(None, {"input": np.ascontiguousarray(windows), "h": state, "c": state})


if __name__ == "__main__":
    np.savez(sys.argv[3], *globals()[sys.argv[1]](loadstone.InferenceSession(sys.argv[2])))
    print(loadstone.get_instruction_set())
