"""Running `loadstone doctor` and `loadstone swap`."""

import json
import os
import subprocess


class Report(dict):
    """The JSON of one check."""

    def findings(self, severity):
        return {(item["kind"], item["library"]) for item in self["findings"] if item["severity"] == severity}

    @property
    def errors(self):
        return self.findings("error")

    @property
    def warnings(self):
        return self.findings("warning")

    def about(self, library):
        return next(item for item in self["findings"] if item["library"] == library)

    def loaded_files(self):
        return {item["path"] for item in self["tree"] if item["loads"] and item["path"]}


class Doctor:
    """Runs `loadstone doctor` with no environment active. Calling it gives a Report."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def swap(self, *arguments, **options):
        return self.run(*arguments, command="swap", **options)

    def run(self, *arguments, command="doctor", status=None, answer=b"", folder=None, environment=None, wrapper=()):
        kept = {name: value for name, value in os.environ.items() if name in ("LD_PRELOAD", "ASAN_OPTIONS")}
        result = subprocess.run(
            [*wrapper, self.program, command, *arguments],
            cwd=folder or self.folder,
            env=kept | (environment or {}),
            input=answer,
            capture_output=True,
            timeout=300,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def __call__(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.returncode in (0, 1), result.stderr
        report = Report(json.loads(result.stdout))
        assert (report["verdict"], result.returncode) == (("fails", 1) if report.errors else ("loads", 0))
        return report
