"""What `make demo` runs: a search with a published model, or where it cannot be downloaded, a picture."""

from __future__ import annotations

import argparse

import mandelbrot
import sentence_search
from suite import models
from suite.wheels import Unavailable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offline", action="store_true", help="download nothing")
    if not parser.parse_args().offline:
        try:
            sentence_search.show(models.minilm(), models.minilm_tokenizer())
            return
        except Unavailable as reason:
            print(f"{reason}, so the demo builds a model of its own.\n")
    mandelbrot.show()


if __name__ == "__main__":
    main()
