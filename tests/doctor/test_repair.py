"""--fix and --undo."""

import hashlib
import itertools
import json

import pytest

from doctor.files import put, snapshot
from doctor.pe_files import pe_file

RECORD = ".loadstone-undo.json"


@pytest.fixture
def app(linker, tmp_path):
    """One library must replace a damaged file, and another go in a folder that is not there."""
    folder = tmp_path / "my äpp 100%"
    linker.program(folder / "host", ["liba.so"], rpath="$ORIGIN:$ORIGIN/lib")
    put(folder / "liba.so", b"cut short")
    linker.library(folder / "spare" / "liba.so", ["libb.so"], runpath="$ORIGIN/new/lib")
    linker.library(folder / "spare" / "libb.so")
    return folder


@pytest.fixture
def fix(doctor, app):
    return lambda *options, **settings: doctor.run(app / "host", "--fix", *options, **settings)


@pytest.mark.parametrize("answer", [b"", b"\n", b"no\n"])
def test_nothing_changes_without_a_yes(fix, app, answer):
    before = snapshot(app)
    output = fix(answer=answer, status=1).stdout
    assert f"Copy {app}/spare/libb.so" in output
    assert "Nothing was changed" in output
    assert snapshot(app) == before


def test_undo_restores_every_byte_after_the_folder_has_moved(doctor, fix, app):
    before = snapshot(app)
    assert "host will start." in fix(answer=b"Y\r\n", status=0).stdout
    assert (app / "liba.so.loadstone-aside").read_bytes() == b"cut short"
    moved = app.rename(app.with_name("moved"))
    undone = json.loads(doctor.run(moved, "--undo", "--json", status=0).stdout)
    assert (undone["restored"], undone["removed"]) == ([str(moved / "liba.so")], [str(moved / "new/lib/libb.so")])
    assert snapshot(moved) == before
    assert "nothing to undo" in doctor.run(moved, "--undo", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_record_that_an_editor_has_saved_opens(doctor, fix, app, encoding):
    before = snapshot(app)
    fix("--yes", status=0)
    put(app / RECORD, (app / RECORD).read_text().replace("\n", "\r\n").encode(encoding))
    doctor.run(app, "--undo", status=0)
    assert snapshot(app) == before


def test_a_second_fix_is_undone_with_the_first(doctor, fix, app):
    before = snapshot(app)
    fix("--yes", status=0)
    (app / "new" / "lib" / "libb.so").unlink()
    fix("--yes", status=0)
    doctor.run(app, "--undo", status=0)
    assert snapshot(app) == before


def test_undo_leaves_a_file_that_has_changed_since(doctor, fix, app):
    before = snapshot(app)
    fix("--yes", status=0)
    put(app / "liba.so", b"the user's own")
    assert f"has changed: {app}/liba.so" in doctor.run(app, "--undo", status=2).stdout
    assert (app / "liba.so").read_bytes() == b"the user's own"
    (app / "liba.so").unlink()
    doctor.run(app, "--undo", status=0)
    assert snapshot(app) == before


@pytest.mark.parametrize("call", ["rename", "mkdir", "fsync", "unlink", "write", "fchmod"])
def test_a_fix_that_is_killed_at_any_point_is_undone(doctor, fix, app, interrupt, call):
    before = snapshot(app)
    for nth in itertools.count(1):
        killed = fix("--yes", wrapper=interrupt(call, "signal=KILL", nth)).returncode != 0
        doctor.run(app, "--undo")
        assert snapshot(app) == before
        if not killed:
            break
    assert nth > 1


@pytest.mark.parametrize("call", ["rename", "unlink"])
def test_an_undo_that_is_killed_can_be_run_again(doctor, fix, app, interrupt, call):
    before = snapshot(app)
    for nth in itertools.count(1):
        fix("--yes", status=0)
        if doctor.run(app, "--undo", wrapper=interrupt(call, "signal=KILL", nth)).returncode == 0:
            break
        doctor.run(app, "--undo", status=0)
        assert snapshot(app) == before
    assert nth > 1


@pytest.mark.parametrize(("call", "nth"), [("mkdir", 2), ("rename", 1), ("rename", 2), ("rename", 3)])
def test_a_fix_that_fails_changes_nothing(fix, app, interrupt, call, nth):
    before = snapshot(app)
    error = fix("--yes", wrapper=interrupt(call, "error=ENOSPC", nth), status=2).stderr
    assert "No space left on device. Nothing was changed." in error
    assert snapshot(app) == before


def test_a_link_is_set_aside_and_its_target_kept(doctor, fix, app, tmp_path):
    (app / "liba.so").symlink_to((app / "liba.so").rename(tmp_path / "elsewhere"))
    before = snapshot(tmp_path)
    fix("--yes", status=0)
    assert (tmp_path / "elsewhere").read_bytes() == b"cut short"
    doctor.run(app, "--undo", status=0)
    assert snapshot(tmp_path) == before


def test_system_folders_are_never_changed(doctor, tmp_path):
    put(tmp_path / "Windows/System32/a.dll", pe_file(["b.dll"]))
    put(tmp_path / "bin/b.dll", pe_file())
    before = snapshot(tmp_path)
    report = doctor(r"C:\Windows\System32\a.dll", "--root", tmp_path, "--path", r'"C:\bin"', "--fix", "--yes")
    assert (report["verdict"], report["changes"]) == ("fails", [])
    assert snapshot(tmp_path) == before


def test_a_record_of_format_1_opens(doctor, tmp_path):
    name = "n\udcffé%.dll"
    put(tmp_path / "lib" / name, b"new")
    put(tmp_path / "lib" / f"{name}.loadstone-aside", b"old")
    put(tmp_path / "made" / "b.dll", b"new")
    digest = hashlib.sha256(b"new").hexdigest()
    changes = [
        {"path": "lib/n%ffé%25.dll", "aside": "lib/n%ffé%25.dll.loadstone-aside", "sha256": digest},
        {"path": "made/b.dll", "sha256": digest},
    ]
    put(tmp_path / RECORD, json.dumps({"format": 1, "changes": changes, "folders": ["made"]}))
    doctor.run(tmp_path, "--undo", status=0)
    assert [(file.name, file.read_bytes()) for file in tmp_path.rglob("*") if file.name != "lib"] == [(name, b"old")]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"format": 2}', "a later Loadstone"),
        ('{"format": 1, "chan', "is damaged"),
        ('{"format": 1, "folders": [], "changes": [{"path": "gone", "aside": "host"}]}', "would not have made"),
    ],
)
def test_a_record_that_cannot_be_trusted_changes_nothing(doctor, app, record, cause):
    put(app / RECORD, record)
    before = snapshot(app)
    assert cause in doctor.run(app, "--undo", status=2).stderr
    assert snapshot(app) == before
