"""The skips that CI accepts. With LOADSTONE_STRICT_SKIPS=1, any other is a failure.

A missing tool or download is not among them, since CI installs what it needs.
"""

import os
import re

import pytest

# A pattern for the whole of a skip's message, and why a sound machine may give it.
ACCEPTED = {
    r"this processor lacks \w+": "CI's machines differ in their instruction sets",
    r"needs an x86-64 build|the test's binaries are for x86-64": "an arm64 machine cannot run those programs",
    r"this machine allows no (private network .*|mount namespace)": "a container may forbid new namespaces",
    r"strace cannot run here": "a container may forbid tracing",
}


def complaint_about(message: str) -> str | None:
    if os.environ.get("LOADSTONE_STRICT_SKIPS") != "1" or any(re.fullmatch(known, message) for known in ACCEPTED):
        return None
    return f"It was skipped for a reason that tests/support/skips.py does not list: {message}"


def judged(report: pytest.TestReport | pytest.CollectReport) -> pytest.TestReport | pytest.CollectReport:
    """Turns the report of a skip into a failure, if it is one."""
    if report.skipped and not hasattr(report, "wasxfail") and isinstance(report.longrepr, tuple):
        complaint = complaint_about(report.longrepr[2].removeprefix("Skipped: "))
        if complaint:
            report.outcome, report.longrepr = "failed", complaint
    return report


def check_googletest(output: str) -> None:
    """For the standard output of a program of GoogleTest's. A disabled test counts as skipped."""
    skipped = re.findall(r"^\[ RUN      \] (\S+)\n((?:(?!\[ RUN ).*\n)*?)\[  SKIPPED \] \1", output, re.M)
    messages = [text.rpartition(": Skipped\n")[2].strip() or name for name, text in skipped]
    messages += re.findall(r"YOU HAVE (\d+ DISABLED TESTS?)", output)
    assert [complaint for complaint in map(complaint_about, messages) if complaint] == []
