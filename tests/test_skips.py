"""In CI, a skip that is not listed is a failure."""

import os
import subprocess
import sys

import pytest

from devtools.shell import ROOT
from support import skips

GOOGLETEST = """[ RUN      ] Tiles.Small
[       OK ] Tiles.Small (0 ms)
[ RUN      ] Tiles.Wide/avx512
tiles_test.cpp:9: Skipped
{}

[  SKIPPED ] Tiles.Wide/avx512 (0 ms)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test, listed below:
[  SKIPPED ] Tiles.Wide/avx512
"""
CASES = """
import pytest

@pytest.fixture
def tool():
    pytest.skip("no tool")

def test_by_fixture(tool): ...
def test_by_call(): pytest.skip("no file")
@pytest.mark.skipif(True, reason="no mood")
def test_by_mark(): ...
def test_listed(): pytest.skip("this processor lacks avx512")
@pytest.mark.xfail
def test_known_failure(): assert False
"""


@pytest.mark.parametrize(
    ("strict", "status", "summary"),
    [("", 0, "5 skipped, 1 xfailed"), ("1", 1, "1 failed, 1 skipped, 1 xfailed, 3 errors")],
)
def test_pytest_fails_only_when_strict(tmp_path, strict, status, summary):
    (tmp_path / "test_cases.py").write_text(CASES)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    search_path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "conftest", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"LOADSTONE_STRICT_SKIPS": strict, "PYTHONPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout
    assert summary in result.stdout


def test_googletest_s_skips_are_held_to_the_same_list(monkeypatch):
    monkeypatch.setenv("LOADSTONE_STRICT_SKIPS", "1")
    skips.check_googletest(GOOGLETEST.format("this processor lacks avx512"))
    for output in (GOOGLETEST.format("too slow"), GOOGLETEST.format(""), "  YOU HAVE 2 DISABLED TESTS\n"):
        with pytest.raises(AssertionError):
            skips.check_googletest(output)
