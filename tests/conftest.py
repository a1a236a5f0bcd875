import os
import subprocess
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def build_folder():
    return Path(os.environ.get("LOADSTONE_BUILD", Path(__file__).parents[1] / "build" / "release"))


@pytest.fixture
def command(build_folder, tmp_path):
    """Runs `loadstone` in an empty folder, and checks its exit status."""

    def run(*arguments, status=0, environment=None):
        result = subprocess.run(
            [build_folder / "bin" / "loadstone", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (environment or {}),
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        return result

    return run
