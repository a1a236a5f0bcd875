"""What the package must know of Python's threads, in this process and after a fork."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from loadstone import _native

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_background: ThreadPoolExecutor | None = None


def run_in_background(job: Callable[[], None]) -> None:
    """Python waits for every job before it exits. There are at least two threads, so one job can wait for another."""
    global _background
    claim = threading.Lock()

    def reporting() -> None:
        # A pool that cannot start a thread raises, but keeps the job in its queue.
        if not claim.acquire(blocking=False):
            return
        try:
            job()
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)

    try:
        if _background is None:
            from concurrent.futures import ThreadPoolExecutor

            _background = ThreadPoolExecutor(max(os.cpu_count() or 1, 2), "loadstone")
        _background.submit(reporting)
    except RuntimeError:
        # No thread can start, or the main one has ended, after which Python takes no more jobs.
        reporting()


def _start_afresh() -> None:
    global _background
    _background = None
    _native.set_main_thread(threading.get_ident())


_native.set_main_thread(threading.main_thread().ident or 0)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)
