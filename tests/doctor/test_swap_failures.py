"""A swap that is killed, or that the disk refuses, at each of its steps."""

import itertools

import pytest

from doctor.files import snapshot


@pytest.fixture
def app(tmp_path, linker):
    """Two libraries to replace, one of them a link, and one to add."""
    folder = tmp_path / "app"
    linker.library(folder / "a" / "libonnxruntime.so", defines=["OrtGetApiBase"])
    (folder / "b").mkdir()
    (folder / "b" / "libonnxruntime.so").symlink_to(
        linker.library(tmp_path / "cache" / "libonnxruntime.so", defines=["OrtGetApiBase"])
    )
    linker.program(folder / "tool", ["libonnxruntime.so.1"], runpath="$ORIGIN/lib")
    return folder


@pytest.mark.parametrize("call", ["rename", "link", "symlink", "mkdir", "fsync", "unlink", "write", "f?chmod"])
@pytest.mark.parametrize("repeated", [False, True])
def test_a_swap_that_is_killed_at_any_point_leaves_whole_files_and_is_undone(doctor, app, interrupt, call, repeated):
    before, libraries = snapshot(app), [app / "a" / "libonnxruntime.so", app / "b" / "libonnxruntime.so"]
    doctor.swap(app, status=0)
    swapped = [library.read_bytes() for library in libraries]
    doctor.swap(app, "--undo", status=0)
    originals = [library.read_bytes() for library in libraries]
    for nth in itertools.count(1):
        killed = doctor.swap(app, wrapper=interrupt(call, "signal=KILL", nth)).returncode != 0
        assert all(library.read_bytes() in pair for library, *pair in zip(libraries, originals, swapped, strict=True))
        if repeated:
            doctor.swap(app, status=0)
        doctor.swap(app, "--undo")
        assert snapshot(app) == before
        if not killed:
            break
    assert nth > 1


@pytest.mark.parametrize(
    ("call", "error", "nth"),
    [
        ("write", "ENOSPC", 2),
        ("write", "ENOSPC", 4),
        ("mkdir", "EROFS", 1),
        ("symlink", "EACCES", 1),
        ("rename", "EACCES", 1),
        ("rename", "EBUSY", 4),
    ],
)
def test_a_swap_that_fails_changes_nothing(doctor, app, interrupt, call, error, nth):
    before = snapshot(app)
    assert "Nothing was changed" in doctor.swap(app, wrapper=interrupt(call, f"error={error}", nth), status=2).stderr
    assert snapshot(app) == before


def test_a_disk_without_hard_links(doctor, app, interrupt):
    before = snapshot(app)
    doctor.swap(app, wrapper=interrupt("link", "error=EPERM", "1+"), status=0)
    doctor.swap(app, "--undo", status=0)
    assert snapshot(app) == before
