"""Finds sentences by meaning with all-MiniLM-L6-v2: sentence_search.py MODEL.onnx tokenizer.json"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
from tokenizers import Tokenizer

import loadstone as ort

SENTENCES = [
    "Knead the dough and let it rise for an hour.",
    "The striker scored twice in the second half.",
    "Heavy showers are expected on Tuesday.",
    "The application fails to start because a DLL is missing.",
    "Jupiter is the largest planet that orbits our sun.",
]
QUESTIONS = ["Should I take an umbrella?", "How do I bake bread?", "Why won't my program launch?"]


def embed(session: ort.InferenceSession, tokenizer: Tokenizer, texts: list[str]) -> npt.NDArray[np.float32]:
    """A unit vector for each text: the mean of its tokens' vectors."""
    encodings = tokenizer.compile().encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings], dtype=np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
    (tokens,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    sums = (tokens * mask[:, :, None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), dtype=np.float32)


def show(model: Path, tokenizer_file: Path) -> None:
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    start = time.perf_counter()
    session = ort.InferenceSession(model)
    similarities = embed(session, tokenizer, QUESTIONS) @ embed(session, tokenizer, SENTENCES).T
    seconds = time.perf_counter() - start

    print("all-MiniLM-L6-v2 ranks sentences by how close their meaning is to a question.\n")
    for question, scores in zip(QUESTIONS, similarities, strict=True):
        print(question)
        for index in np.argsort(-scores)[:3]:
            print(f"  {scores[index]:5.2f}  {SENTENCES[index]}")
        print()
    print(f"Loading and running took {1000 * seconds:.0f} ms, on {ort.get_instruction_set()} kernels.")


if __name__ == "__main__":
    show(Path(sys.argv[1]), Path(sys.argv[2]))
