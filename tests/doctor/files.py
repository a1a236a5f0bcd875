"""Laying files out for a test."""

import hashlib
import os
import platform
import shutil

import pytest

from suite.wheels import Unavailable


def fetched(source, *arguments):
    """Skips the test if it cannot be downloaded."""
    try:
        return source(*arguments)
    except Unavailable as reason:
        pytest.skip(str(reason))


def require_x64():
    if platform.machine() != "x86_64":
        pytest.skip("the test's binaries are for x86-64")


def plain_environment():
    """For programs other than ours, which a sanitizer's library would disturb."""
    return {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "PYTHONPATH")}


def put(path, content):
    """Content is bytes, text or a file. A file is linked where it can be, so nothing may write into the result."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if isinstance(content, bytes | str):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
    try:
        os.link(content.resolve(), path)
    except OSError:
        shutil.copy(content, path)
    return path


def put_files(folder, files):
    for file in files:
        put(folder / file.name, file)
    return folder


def put_tree(folder, source):
    for file in source.rglob("*"):
        if file.is_file():
            put(folder / file.relative_to(source), file)
    return folder


def snapshot(folder):
    """Every name, with its mode and its bytes or the target of its link."""

    def content(path):
        if path.is_symlink():
            return path.readlink()
        return hashlib.sha1(path.read_bytes()).hexdigest() if path.is_file() else None

    return {path.relative_to(folder): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}
