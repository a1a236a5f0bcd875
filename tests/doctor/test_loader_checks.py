"""What glibc checks beside names, held to the real loader. Its own message must lead doctor to the same finding."""

import shutil
import subprocess

import pytest

from doctor.files import put
from doctor.reports.first_twelve import misaligned


@pytest.fixture
def real_load(linker, tmp_path):
    """Returns "ok" or the loader's error, after any commands of a shell."""
    program = linker.program(tmp_path / "tools" / "host")

    def load(library, commands="", environment=None):
        script = f'{commands}\n"$0" now "$1"'
        settings = {"PATH": "/usr/bin:/bin", **(environment or {})}
        return subprocess.check_output(
            ["/bin/sh", "-c", script, program, library], env=settings, text=True
        ).splitlines()[0]

    return load


@pytest.fixture
def agree(doctor, real_load):
    """Returns the finding. With `cured`, its commands must make the real load succeed."""

    def check(library, kind, *, cured=False, environment=None):
        error = real_load(library, environment=environment)
        assert error != "ok"
        finding = doctor(library, environment=environment)["findings"][0]
        assert (finding["kind"], finding["severity"]) == (kind, "error")
        assert doctor("--error", error, environment=environment, folder=library.parent)["findings"][0] == finding
        assert not cured or real_load(library, finding["fix"].partition("\n")[2], environment) == "ok"
        return finding

    return check


def test_static_tls(agree, doctor, real_load, linker, tmp_path):
    library = linker.library(tmp_path / "liba.so", static_tls=65536)
    agree(library, "loader-policy", cured=True)
    for setting in ({"LD_PRELOAD": str(library)}, {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=70000"}):
        assert (real_load(library, environment=setting), doctor(library, environment=setting).errors) == ("ok", set())
    assert doctor(linker.program(tmp_path / "linked", ["liba.so"], runpath="$ORIGIN")).errors == set()
    small = linker.library(tmp_path / "libb.so", static_tls=1500)
    assert (real_load(small), doctor(small).errors) == ("ok", set())


def test_a_misaligned_segment(agree, linker, tmp_path):
    agree(misaligned(linker.library(tmp_path / "liba.so")), "damaged-file")


@pytest.mark.parametrize(("offset", "value"), [(7, 9), (8, 1), (12, 1)])
def test_a_header_for_another_system(agree, linker, tmp_path, offset, value):
    content = bytearray(linker.library(tmp_path / "liba.so").read_bytes())
    content[offset] = value
    agree(put(tmp_path / "liba.so", bytes(content)), "wrong-architecture")


@pytest.mark.parametrize("stored", ["libb.so.1.2", "libb.so.1.2\n", "", None], ids=["text", "line", "empty", "absent"])
def test_a_lost_link(doctor, real_load, linker, tmp_path, stored):
    library = linker.library(tmp_path / "liba.so", ["libb.so.1"], runpath="$ORIGIN")
    linker.library(tmp_path / "libb.so.1.2", soname="libb.so.1")
    if stored is not None:
        put(tmp_path / "libb.so.1", stored)
    assert real_load(library) != "ok"
    assert real_load(library, doctor(library)["findings"][0]["fix"].partition("\n")[2]) == "ok"


@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_a_setting_hides_the_good_copy(agree, linker, tmp_path, variable):
    library = linker.library(tmp_path / "app" / "liba.so", ["libb.so"], calls=["_ZN1b4openEi"], runpath="$ORIGIN")
    good = linker.library(tmp_path / "app" / "libb.so", defines=["_ZN1b4openEi"])
    bad = linker.library(tmp_path / "old" / "libb.so")
    setting = {variable: str(bad if variable == "LD_PRELOAD" else bad.parent)}
    finding = agree(library, "missing-symbol", cured=variable != "LD_PRELOAD", environment=setting)
    assert (finding["found"], finding["symbols"]) == ([str(bad), str(good)], ["_ZN1b4openEi"])
    assert "uses b::open(int)," in finding["message"]
    assert finding["message"].endswith(f"({variable}): {bad}")


@pytest.mark.parametrize(
    ("wanted", "defined", "fix"),
    [
        ("_ZN1b4openERKSs", "_ZN1b4openERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "CXX11_ABI=1"),
        ("open_b", "_Z6open_bv", 'extern "C" where libb.so'),
        ("_Z6open_bv", "open_b", 'extern "C" where liba.so'),
        ("_ZN1b4openEi", "_ZN1b4openEil", "again, for this release of libb.so"),
    ],
)
def test_another_spelling(agree, linker, tmp_path, wanted, defined, fix):
    library = linker.library(tmp_path / "liba.so", ["libb.so"], calls=[wanted], runpath="$ORIGIN")
    linker.library(tmp_path / "libb.so", defines=[defined])
    finding = agree(library, "missing-symbol")
    assert fix in finding["fix"]
    assert "fix_is_general" not in finding


def test_a_library_that_was_left_out_of_the_link(agree, linker, tmp_path):
    library = linker.library(tmp_path / "liba.so", calls=["f"], reads=["g"])
    assert agree(library, "missing-symbol")["fix_is_general"]
    linker.library(tmp_path / "libb.so", defines=["f", "g"])
    agree(library, "missing-symbol", cured=True)


def test_a_file_system_that_is_mounted_noexec(doctor, linker, tmp_path):
    library, folder = linker.library(tmp_path / "liba.so"), tmp_path / "mounted here"
    folder.mkdir()
    script = 'mount -t tmpfs -o noexec none "$0" && cp "$1" "$0" && shift && exec "$@"'
    wrapper = [shutil.which("unshare") or "false", "-rm", "/bin/sh", "-c", script, folder, library]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    report = doctor(folder / "liba.so", "--probe", wrapper=wrapper, environment={"PATH": "/usr/bin:/bin"})
    assert report.errors == {("loader-policy", "liba.so")}
    assert f"{folder} is mounted noexec" in report["findings"][0]["message"]
    assert "failed to map segment" in report["probe"]
