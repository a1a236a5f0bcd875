"""A Windows machine under Wine, with its own system drive."""

import shutil
import subprocess
from pathlib import Path

from devtools.system_packages import WINE
from doctor.files import plain_environment, put, put_files

VC_RUNTIME = "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,concrt140,vcomp140"


class WindowsMachine:
    def __init__(self, prefix, wine=WINE):
        """`wine` is the system's 64-bit loader, or a 32-bit one."""
        self.prefix = prefix
        self.wine = wine
        self.server = wine.with_name("wineserver64" if wine == WINE else "wineserver")
        self.drive = prefix / "drive_c"
        self.system32 = self.drive / "windows" / "system32"
        self.started = False
        self.overrides = "mscoree,mshtml=;winemenubuilder.exe=d;winedbg.exe=d"
        if wine != WINE:
            # Wine's Vulkan loader starts its graphics, which complain that there are no 32-bit libraries for them.
            self.overrides += ";vulkan-1=d"

    def start(self, *command):
        """Without pipes, which Wine's own processes would inherit and hold open."""
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.started = True
        subprocess.run([self.server, "-p"], env=self.environment(), check=True, timeout=300, **quiet)
        # On a busy machine, Wine's first process now and then fails to start. No code of ours has run by then.
        for is_last in (False, False, True):
            result = subprocess.run([self.wine, *command], env=self.environment(), check=is_last, timeout=300, **quiet)
            if result.returncode == 0:
                return

    def boot(self):
        self.prefix.mkdir(exist_ok=True)
        try:
            self.claim_version("win10")
        finally:
            self.stop()

    def clone(self, prefix):
        """Shares the files of the system drive, and leaves out Wine's own Visual C++ runtime."""
        shutil.copytree(
            self.prefix, prefix, symlinks=True, copy_function=lambda source, to: put(Path(to), Path(source))
        )
        for registry in self.prefix.glob("*.reg"):
            put(prefix / registry.name, registry.read_bytes())
        machine = WindowsMachine(prefix, self.wine)
        machine.overrides += f";{VC_RUNTIME}=n"
        machine.install_runtime([])
        return machine

    def install_runtime(self, files):
        for file in self.system32.glob("*140*.dll"):
            file.unlink()
        put_files(self.system32, files)

    def claim_version(self, version):
        """Such as win7. Wine goes on exporting the functions of later releases."""
        self.start("winecfg", "-v", version)

    def spell(self, path):
        return "C:\\" + "\\".join(Path(path).relative_to(self.drive).parts)

    def environment(self, extra=None):
        variables = {
            name: value
            for name, value in plain_environment().items()
            if name not in ("DISPLAY", "VIRTUAL_ENV", "CONDA_PREFIX")
        }
        own = {"WINEPREFIX": str(self.prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": self.overrides}
        if self.wine != WINE:
            own |= {"WINEARCH": "win32", "WINESERVER": str(self.server)}
        return variables | own | {"LC_ALL": "C.UTF-8", "ORT_DISABLE_TELEMETRY": "1"} | (extra or {})

    def run(self, program, *arguments, folder=None, environment=None):
        """Returns the status and all the output."""
        if not self.started:
            self.start("cmd", "/c", "exit")
        result = subprocess.run(
            [self.wine, self.spell(program) if isinstance(program, Path) else program, *map(str, arguments)],
            cwd=folder or self.drive,
            env=self.environment(environment),
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
        return result.returncode, result.stdout

    def load(self, program, library, flags=0, path="", added=None, folder=None):
        """Runs hosts/load_library.cpp. Returns the error, and the files in the process in lower case."""
        name = self.spell(library) if isinstance(library, Path) else library
        _, output = self.run(program, flags, path, self.spell(added) if added else "-", name, folder=folder)
        error, *files = output.splitlines()
        return int(error), {file.lower() for file in files}

    def stop(self):
        if self.started:
            subprocess.run([self.server, "-k"], env=self.environment(), check=False)
            subprocess.run([self.server, "-w"], env=self.environment(), check=False)
        self.started = False
