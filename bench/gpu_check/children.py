"""Work on a GPU is done in child processes, so that a crash or a hang there costs only that piece of the check."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent.parent
# Drivers print too.
_MARK = "gpu-check: "


class Outcome(NamedTuple):
    messages: list[Any]
    failure: str  # Empty if the child ended well.


def send(message: Any) -> None:
    print(f"\n{_MARK}{json.dumps(message)}", flush=True)


def run_child(module: str, *arguments: object, seconds: float, python: str | Path = sys.executable) -> Outcome:
    command = [str(part) for part in (python, "-m", f"gpu_check.{module}", *arguments)]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONIOENCODING": "utf-8"}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            status = subprocess.call(command, stdout=log, stderr=log, cwd=FOLDER, env=environment, timeout=seconds)
        except subprocess.TimeoutExpired:
            status = None
        log.seek(0)
        lines = [line for line in log.read().splitlines() if line]
    messages = [json.loads(line.removeprefix(_MARK)) for line in lines if line.startswith(_MARK)]
    last = next((line for line in reversed(lines) if not line.startswith(_MARK)), "")
    if status is None:
        return Outcome(messages, f"it was stopped after {seconds:.0f} s")
    return Outcome(messages, f"it ended with status {status}. {last}".strip() if status else "")
