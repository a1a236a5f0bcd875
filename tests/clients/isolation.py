"""Runs other people's programs with no network but their own loopback, and ends whatever they leave running."""

import shutil
import sys

import pytest

from support.native import execute

RAISE_LOOPBACK = """
import fcntl, socket, struct, subprocess, sys
SET_FLAGS, UP_AND_RUNNING = 0x8914, 0x41
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
sys.exit(subprocess.call(sys.argv[1:]))
"""


def isolated():
    """The words to put before a command."""
    words = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    words += [sys.executable, "-c", RAISE_LOOPBACK]
    if not shutil.which("unshare") or execute(*words, "true", status=None).returncode != 0:
        pytest.skip("this machine allows no private network for the test's programs")
    return words
