"""What the pickles of sessions and their options share."""

from __future__ import annotations

import os
from typing import Any

from loadstone._errors import Fail

PICKLE_FORMAT = 1


def check_format(state: dict[str, Any]) -> None:
    if state["format"] > PICKLE_FORMAT:
        raise Fail("this pickle was written by a later Loadstone. Use that release.")


def without_pointers(providers: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """A stream means nothing in another process."""
    return {
        name: {key: value for key, value in options.items() if key != "user_compute_stream"}
        for name, options in providers.items()
    }


def absolute(path: str) -> str:
    """So that it means the same file to a process in another folder. ".." stays, since it may follow a link."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
