"""What the pickles of sessions and their options share."""

from __future__ import annotations

import os
from typing import Any

from loadstone._errors import Fail

PICKLE_FORMAT = 1


def check_format(state: dict[str, Any]) -> None:
    if state["format"] > PICKLE_FORMAT:
        raise Fail("this pickle was written by a later Loadstone. Use that release.")


def absolute(path: str) -> str:
    """So that it means the same file to a process in another folder. ".." stays, since it may follow a link."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
