import pytest

from devtools import lanes
from devtools.shell import SetupError


def test_only_the_named_lanes_run(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(lanes, "ROOT", tmp_path)
    monkeypatch.setattr(lanes, "LOGS", tmp_path / "logs")
    both = [lanes.Lane("good", ["true"]), lanes.Lane("bad", ["false"])]
    monkeypatch.setenv("LOADSTONE_LANES", "good")
    lanes.run(*both)
    assert "Leaving out bad" in capsys.readouterr().out
    monkeypatch.setenv("LOADSTONE_LANES", "god")
    with pytest.raises(SetupError, match="Choose from good, bad"):
        lanes.run(*both)
