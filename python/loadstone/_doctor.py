from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from loadstone._errors import Fail, InvalidArgument


class Finding(NamedTuple):
    """One library at fault. Any further lines of a fix are commands."""

    kind: str
    severity: str
    library: str
    needed_by: list[str]
    found: list[str]
    message: str
    fix: str
    second_fix: str | None

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}\nFix: {self.fix}"


class Diagnosis(list[Finding]):
    """The findings, errors first. It is empty if nothing is wrong."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__(Finding(*(finding[key] for key in Finding._fields)) for finding in report["findings"])
        self.loads: bool = report["verdict"] == "loads"
        self.notes: list[str] = report["notes"]
        self.report = report
        """All that ``loadstone doctor --json`` prints."""


def doctor(
    target: str | os.PathLike[str] | None = None,
    *,
    error: str | BaseException | None = None,
    host: str | None = None,
    exe: str | os.PathLike[str] | None = None,
    dll_directories: Iterable[str | os.PathLike[str]] = (),
    root: str | os.PathLike[str] | None = None,
    path: str | None = None,
    clean: bool = False,
    tree: bool = False,
    probe: bool = False,
) -> Diagnosis:
    """Says why a native library will not load. Without a target, it checks the running environment.

    The options are those of ``loadstone doctor``. `error` is a message, or the exception of a failed import.
    Raises InvalidArgument if the check cannot be made.
    """
    # These would double the time of `import loadstone`.
    import json
    import subprocess
    import traceback

    from loadstone import _command

    if isinstance(dll_directories, str):
        raise TypeError(f"dll_directories is a string, but must be a list of them: write [{dll_directories!r}].")
    given = [("host", host), ("exe", exe), ("root", root), ("path", path), ("error", None if error is None else "-")]
    given += [("dll-directory", folder) for folder in dll_directories]
    words = ["doctor", "--json"]
    words += [word for name, value in given if value is not None for word in (f"--{name}", os.fspath(value))]
    words += [f"--{name}" for name, is_on in (("clean", clean), ("tree", tree), ("probe", probe)) if is_on]
    words += [] if target is None else ["--", os.fspath(target)]
    pasted = "".join(traceback.format_exception(error)) if isinstance(error, BaseException) else error or ""
    result = subprocess.run(
        _command.words_for(words),
        input=pasted.encode(errors="replace"),
        capture_output=True,
        env=_command.variables(),
        check=False,
    )
    report = json.loads(result.stdout) if result.returncode in (0, 1, 2) and result.stdout else {}
    if "findings" in report:
        return Diagnosis(report)
    reason = result.stderr.decode(errors="replace").strip().removeprefix("error: ")
    raise (InvalidArgument if result.returncode == 2 else Fail)(reason or f"doctor ended with {result.returncode}.")
