"""On seeded random layouts, the verdict and the chosen files equal those of the real loaders."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from doctor.elf_files import for_arm64
from doctor.files import put
from doctor.pe_files import pe_file

SEEDS = [pytest.param(range(60), id="quick"), pytest.param(range(60, 1000), id="rest", marks=pytest.mark.full)]
WINDOWS_FLAGS = {"exe": 0, "node": 0x8, "python": 0x1100}
SYSTEM_IMPORTS = {
    "KERNEL32.dll": ["Sleep"],
    "api-ms-win-crt-heap-l1-1-0.dll": ["free"],
    "api-ms-win-core-synch-l1-2-0.dll": ["Sleep"],
}


def some(chance, items, share):
    return [item for item in items if chance.random() < share]


def assert_varied(outcomes):
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.8


def random_dll(chance, names):
    imports = {
        chance.choice([name, name.upper(), name.removesuffix(".dll")]): ["f"] for name in some(chance, names, 0.4)
    }
    imports |= {name: SYSTEM_IMPORTS[name] for name in some(chance, SYSTEM_IMPORTS, 0.3)}
    if chance.random() < 0.02:
        imports["api-ms-win-core-absent-l1-1-0.dll"] = ["f"]
    return pe_file(imports, delayed=["never-called.dll"] if chance.random() < 0.1 else None)


def random_windows_layout(chance, windows, top, load_library_exe):
    """Returns the program, the library, the current folder, an added folder or None, and PATH."""
    own = [top / name for name in ("app", "plug ins", "current", "added", "first", "sécond")]
    for folder in own:
        folder.mkdir(parents=True)
    app, plug_ins, current, added, first, second = own
    names = [f"{top.name}_{letter}.dll" for letter in "abcdé"[: chance.randint(2, 4)]]
    for name in names:
        for folder in some(chance, [*own, windows.system32, windows.system32.parent], 0.4):
            put(folder / chance.choice([name, name.upper()]), random_dll(chance, names))
    library = chance.choice([plug_ins, plug_ins, app]) / chance.choice([f"{top.name}.dll", f"{top.name}.dll", names[0]])
    for other in library.parent.iterdir():
        if other.name.lower() == library.name:
            other.unlink()
    sound = random_dll(chance, names * 2)
    put(
        library,
        sound if chance.random() < 0.93 else chance.choice([b"", sound[:100], b"text", pe_file(architecture="x86")]),
    )

    entries = [windows.spell(first), windows.spell(second) + "\\", "", r"C:\absent", f'"{windows.spell(added)}"']
    entries += [windows.spell(plug_ins).replace("C:", "%SystemDrive%"), r"..\first", windows.spell(second).upper()]
    path = ";".join(chance.sample(entries, chance.randint(0, 5)))
    adds_folder = chance.random() < 0.4
    # After SetDllDirectory Wine still searches the current folder, which Microsoft's documentation rules out.
    for file in current.iterdir() if adds_folder else []:
        file.unlink()
    return put(app / "host.exe", load_library_exe), library, current, added if adds_folder else None, path


@pytest.mark.parametrize("seeds", SEEDS)
def test_windows_layouts_load_as_under_wine(doctor, windows, load_library_exe, seeds):
    outcomes = []
    for seed in seeds:
        chance = random.Random(seed)
        top = windows.drive / f"case{seed}"
        program, library, current, added, path = random_windows_layout(chance, windows, top, load_library_exe)
        host = chance.choice(list(WINDOWS_FLAGS))
        error, files = windows.load(program, library, WINDOWS_FLAGS[host], path, added, current)
        options = ["--root", windows.prefix, "--exe", program, "--host", host, "--path", path, "--tree"]
        report = doctor(library, *options, *(["--dll-directory", added] if added else []), folder=current)

        assert (report["verdict"] == "loads") == (error == 0), f"seed {seed}: Wine gives error {error}"
        if error == 0:
            chosen = {file.lower() for file in report.loaded_files()}
            assert {file for file in chosen if top.name in file} == {file for file in files if top.name in file}, (
                f"seed {seed}"
            )
        else:
            assert f"(error {error})" in report["findings"][0]["message"], f"seed {seed}"
        outcomes.append(error == 0)
    assert_varied(outcomes)


def random_run_path(chance, folders, share):
    spellings = [
        *map(str, folders),
        "$ORIGIN",
        "$ORIGIN",
        *(f"${{ORIGIN}}/../{folder.name}" for folder in folders),
        "/absent",
    ]
    if chance.random() > share:
        return {}
    return {chance.choice(["rpath", "runpath"]): ":".join(chance.sample(spellings, chance.randint(1, 4)))}


def random_shared_object(chance, linker, path, names, folders):
    needs = some(chance, names, 0.35)
    symbol = {name: name.split(".")[0] for name in [*names, path.name]}
    used = [symbol[name] for name in some(chance, needs, 0.7) + some(chance, names, 0.03) if name != path.name]
    versioned = len(needs) == 1 and chance.random() < 0.4
    linker.library(
        path,
        {name: chance.choice(["V1", "V1", "V2"]) if versioned else None for name in needs},
        soname=chance.choice(names) if chance.random() < 0.08 else None,
        defines=[symbol[path.name]] if chance.random() < 0.95 else [],
        version=chance.choice(["V1", "V1", "V1", "V2"]),
        **{chance.choice(["calls", "reads"]): sorted(set(used))},
        **random_run_path(chance, folders, 0.7),
    )
    fate = chance.random()
    if fate < 0.05:
        for_arm64(path)
    elif fate < 0.07:
        put(path, chance.choice([b"", b"INPUT(-lother)\n" * 20]))
    elif fate < 0.10:
        path.unlink()
        path.symlink_to(chance.choice([path.name, "absent"]))
    elif fate < 0.2:
        path.symlink_to(path.rename(chance.choice(folders) / f"{path.name}.{chance.random()}"))


@pytest.mark.parametrize("seeds", SEEDS)
def test_linux_layouts_load_as_under_glibc(doctor, linker, tmp_path, seeds):
    outcomes = []
    for seed in seeds:
        chance = random.Random(seed)
        top = tmp_path / f"case{seed}"
        folders = [top / name for name in ("app", "plug ins", "current", "first", "sécond")]
        for folder in folders:
            folder.mkdir(parents=True)
        app, plug_ins, current = folders[:3]
        names = [f"lib{letter}.so.1" for letter in "abcd"[: chance.randint(2, 4)]]
        for name in names:
            for folder in some(chance, folders, 0.6):
                random_shared_object(chance, linker, folder / name, names, folders)
        library = linker.library(
            plug_ins / "libtop.so", some(chance, names, 0.6), **random_run_path(chance, folders, 0.7)
        )
        program = linker.program(app / "host", some(chance, names, 0.1), **random_run_path(chance, folders, 0.5))
        entries = [*map(str, folders), "", "/absent", "../first", f'"{app}"']
        path = chance.choice(":::;").join(chance.sample(entries, chance.randint(0, 4)))
        host, binding = chance.choice([("exe", "now"), ("node", "lazy")])

        real = subprocess.run(
            [program, binding, library], cwd=current, env={"LD_LIBRARY_PATH": path}, capture_output=True, text=True
        )
        outcome, *files = real.stdout.splitlines() or [real.stderr]
        report = doctor(library, "--exe", program, "--host", host, "--path", path, "--tree", folder=current)
        assert (report["verdict"] == "loads") == (outcome == "ok"), f"seed {seed}: glibc says {outcome}"
        if outcome == "ok":
            real_files = {(current / file).resolve() for file in files if file and "vdso" not in file}
            assert {Path(file).resolve() for file in report.loaded_files()} == real_files | {program}, f"seed {seed}"
        outcomes.append(outcome == "ok")
        shutil.rmtree(top)
    assert_varied(outcomes)
