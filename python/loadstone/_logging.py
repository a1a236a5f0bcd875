from __future__ import annotations

import sys
from collections.abc import Callable

from loadstone._errors import InvalidArgument

Callback = Callable[[int, str, str, str, str], object]

WARNING = 2
_LEVELS = ("verbose", "info", "warning", "error", "fatal")

default_severity = WARNING
receiver: Callback | None = None


def _checked(severity: int) -> int:
    if severity not in range(len(_LEVELS)):
        raise InvalidArgument(f"the severity is {severity!r}, and must be from 0 (verbose) to 4 (fatal).")
    return int(severity)


def set_default_logger_severity(severity: int, /) -> None:
    """For sessions made from now on: 0 is verbose, 1 info, 2 warning, 3 error and 4 fatal."""
    global default_severity
    default_severity = _checked(severity)


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Has no effect."""


def set_default_logger_callback(callback: Callback | None, severity: int = WARNING) -> None:
    """Sends messages to ``callback(severity, category, logid, code_location, message)``, or with None to stderr."""
    global default_severity, receiver
    if callback is not None and not callable(callback):
        raise TypeError(f"the callback is of type {type(callback).__name__}, but must be callable or None.")
    least = _checked(severity)
    receiver = callback
    if callback is not None:
        default_severity = least


def write(severity: int, logid: str, message: str) -> None:
    if receiver is not None:
        receiver(severity, "loadstone", logid, "", message)
    elif sys.stderr is not None:
        sys.stderr.write(f"loadstone: {_LEVELS[severity]}: {message}\n")
