""".NET applications, from Microsoft's C# compiler."""

import json
import subprocess

from doctor.files import plain_environment, put

RUNTIME = {"runtimeOptions": {"tfm": "net6.0", "framework": {"name": "Microsoft.NETCore.App", "version": "6.0.0"}}}


class DotNet:
    def __init__(self, root, scratch):
        self.root = root
        self.scratch = scratch
        self.compiled = {}

    def run(self, *arguments, environment=None):
        settings = {
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "COMPlus_EnableDiagnostics": "0",
        }
        variables = plain_environment() | settings | (environment or {})
        return subprocess.run([self.root / "dotnet", *arguments], env=variables, capture_output=True, text=True)

    def assembly(self, path, calls, *, platform="anycpu", kind="exe", strings=()):
        """Its Main makes each call, a (library, function) pair, and prints "ok"."""
        source = "using System.Runtime.InteropServices; class Program {"
        source += "".join(f'[DllImport("{library}")] static extern void {function}();' for library, function in calls)
        source += "static void Main() {" + "".join(f"{function}();" for _, function in calls)
        source += "".join(f'System.Console.WriteLine("{text}");' for text in (*strings, "ok")) + "}}"
        key = (source, platform, kind)
        if key not in self.compiled:
            output = self.scratch / str(len(self.compiled)) / "App.dll"
            references = self.root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/System.*.dll")
            result = self.run(
                next(self.root.glob("sdk/*/Roslyn/bincore/csc.dll")),
                *(f"-r:{file}" for file in references if file.stem.startswith(("System.Runtime", "System.Console"))),
                f"-platform:{platform}",
                f"-target:{kind}",
                f"-out:{output}",
                put(output.with_suffix(".cs"), source),
            )
            assert result.returncode == 0, result.stdout + result.stderr
            self.compiled[key] = output
        return put(path, self.compiled[key])

    def application(self, folder, calls, packages, **options):
        """App.dll and its two JSON files. `packages` has each one's native files, under runtimes/."""
        targets = {"App/1.0.0": {"runtime": {"App.dll": {}}}}
        for package, files in packages.items():
            assets = {file: {"rid": file.split("/")[1], "assetType": "native"} for file in files}
            targets[package] = {"runtimeTargets": assets}
        framework = ".NETCoreApp,Version=v6.0"
        libraries = {name: {"type": "package", "serviceable": False, "sha512": ""} for name in targets}
        deps = {"runtimeTarget": {"name": framework}, "targets": {framework: targets}, "libraries": libraries}
        put(folder / "App.deps.json", json.dumps(deps))
        put(folder / "App.runtimeconfig.json", json.dumps(RUNTIME))
        return self.assembly(folder / "App.dll", calls, **options)
