"""Times the Windows builds under Wine beside the Linux build, each through `loadstone bench`."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path

from devtools import cmake
from devtools.shell import child_environment
from devtools.system_packages import WINE
from suite import models, wine32
from workers import describe_machine

ROUNDS = 3
CASES = {
    "MiniLM, 1x128": (models.minilm, ["--dim", "batch_size=1", "--dim", "sequence_length=128"]),
    "MiniLM int8, 1x128": (models.minilm_int8, ["--dim", "batch_size=1", "--dim", "sequence_length=128"]),
    "ResNet-50": (models.resnet50, ["--dim", "height=224", "--dim", "width=224"]),
    "Whisper encoder": (models.whisper_encoder, []),
}


class Build:
    def __init__(self, preset: str, wine: Path | None, scratch: Path) -> None:
        program = cmake.build(preset, "loadstone_cli") / "bin" / ("loadstone.exe" if wine else "loadstone")
        self.command = [str(part) for part in (wine, program) if part]
        self.server = wine and wine.with_name("wineserver64" if wine == WINE else "wineserver")
        settings = {"WINEPREFIX": str(scratch / preset), "WINEDEBUG": "-all", "WINESERVER": str(self.server)}
        settings["WINEARCH"] = "win64" if wine == WINE else "win32"
        self.environment = child_environment(settings | {"WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe=d"})
        self.output = scratch / "output.json"

    def milliseconds(self, model: Path, arguments: list[str]) -> float:
        # Wine's own processes would hold a pipe open.
        with self.output.open("wb") as output:
            command = [
                *self.command,
                "bench",
                f"Z:{model}" if self.server else str(model),
                *arguments,
                "--seconds",
                "1",
                "--json",
            ]
            subprocess.run(command, env=self.environment, stdout=output, stderr=subprocess.DEVNULL, check=True)
        return float(json.loads(self.output.read_bytes())["latency_ms"]["p50"])

    def stop(self) -> None:
        if self.server:
            subprocess.run([self.server, "-k"], env=self.environment, check=False)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wines = {"release": None, "windows-x64": WINE, "windows-x86": wine32.loader()}
        builds = [Build(preset, wine, Path(scratch)) for preset, wine in wines.items()]
        print(f"{describe_machine()}. Each figure is the best median of {ROUNDS} rounds.\n")
        print(
            "| Model | Threads | Linux, ms | Windows x64, times that | Windows x86, times that |\n|---|--:|--:|--:|--:|"
        )
        try:
            for title, (model, dimensions) in CASES.items():
                for threads in ("1", "2"):
                    arguments = [*dimensions, "--threads", threads]
                    rounds = [[build.milliseconds(model(), arguments) for build in builds] for _ in range(ROUNDS)]
                    linux, x64, x86 = (min(times) for times in zip(*rounds, strict=True))
                    print(f"| {title} | {threads} | {linux:.1f} | {x64 / linux:.2f} | {x86 / linux:.2f} |", flush=True)
        finally:
            for build in builds:
                build.stop()


if __name__ == "__main__":
    main()
