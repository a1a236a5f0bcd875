"""The files of `make dist`, under Wine, qemu and musl."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pefile
import pytest

from clients import sentence
from devtools import environments, tasks
from devtools.system_packages import MUSL_LOADER
from doctor import installations as install
from doctor.files import fetched, put, put_tree, snapshot
from doctor.pe_files import pe_file
from suite import binaries, clients, inputs, models
from support.build import parse, ramp
from support.engines import run_ort
from support.native import PROGRAMS, compile_program, execute, gcc, zig_for
from support.published import assert_agrees

pytestmark = pytest.mark.full

ZIG_TARGETS = {"x64": "x86_64-windows-gnu", "x86": "x86-windows-gnu"}
NEGATIONS = ["-1", "-2", "-0"]
FAILURES = ["it threw an exception: thrown by the plug-in", "it threw an exception.", "0"]


def zig(*arguments):
    return execute(environments.zig() / "bin" / "zig", *arguments)


def put_models(folder):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), folder / "neg.onnx")
    failing = parse("g (float[1] x) => (float[1] y) { y = test.Fail(x) }")
    failing.opset_import.add(domain="test", version=1)
    onnx.save(failing, folder / "fail.onnx")


def assert_ran_twice(output, results, unloading="unloaded"):
    """For programs/oldest.cpp."""
    lines, expected = output.splitlines(), [*results, unloading, *results, "released"]
    assert len(lines) == len(expected), output
    assert all(line.endswith(end) for line, end in zip(lines, expected, strict=True)), output


def import_library(folder, architecture, library, lines):
    definition = put(folder / f"{library}.def", "\n".join([f"LIBRARY {library}", "EXPORTS", *lines]))
    machine = "i386" if architecture == "x86" else "i386:x86-64"
    zig("dlltool", "-k", "-m", machine, "-d", definition, "-l", definition.with_suffix(".lib"))
    return definition.with_suffix(".lib")


def linked_by_ordinal(folder, architecture, dll):
    """As Microsoft's import library links a program."""
    with pefile.PE(dll, fast_load=True) as image:
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
        ordinals = {symbol.name.decode(): symbol.ordinal for symbol in image.DIRECTORY_ENTRY_EXPORT.symbols}
    stacks = {"OrtGetApiBase": 0, "OrtSessionOptionsAppendExecutionProvider_CPU": 8}
    lines = [
        f"{name}{f'@{size}' if architecture == 'x86' else ''} @{ordinals[name]} NONAME" for name, size in stacks.items()
    ]
    library = import_library(folder, architecture, "onnxruntime.dll", lines)
    return compile_program(zig_for(ZIG_TARGETS[architecture]), "embed.cpp", folder / "embed.exe", "-municode", library)


def microsofts_dll(architecture):
    if architecture == "x86":
        return fetched(clients.windows_x86_ort)
    return fetched(binaries.onnxruntime_node, "1.31.1") / "win32" / "x64" / "onnxruntime.dll"


def visual_cpp_thrower(folder, architecture):
    x86 = architecture == "x86"
    runtime = import_library(folder, architecture, "ucrtbase.dll", ["_CxxThrowException" + "@8" * x86, "_purecall"])
    target = f"{'x86' if x86 else 'x86_64'}-windows-msvc"
    zig(
        "clang",
        "-target",
        target.replace("x86-", "i686-"),
        "-O1",
        "-fno-rtti",
        "-c",
        PROGRAMS / "visual_cpp_thrower.cpp",
        "-o",
        folder / "thrower.obj",
    )
    exports = ["/export:RegisterCustomOps=_RegisterCustomOps@8"] if x86 else []
    # No type's table is ever read.
    stand_in = f"/alternatename:??_7type_info@@6B@={'_' * x86}__ImageBase"
    zig(
        "lld-link",
        "/dll",
        "/noentry",
        "/safeseh:no",
        stand_in,
        *exports,
        folder / "thrower.obj",
        runtime,
        f"/out:{folder / 'thrower.dll'}",
    )
    return folder / "thrower.dll"


@pytest.fixture(params=["x64", "x86"])
def machine(request):
    """With its architecture."""
    return request.getfixturevalue("windows" if request.param == "x64" else "windows_x86"), request.param


def test_a_program_linked_against_microsofts_dll_runs_after_a_swap(machine, released, tmp_path):
    windows, architecture = machine
    theirs = microsofts_dll(architecture)
    app = windows.drive / "Приложение ñ 模型"
    program = put(app / "embed.exe", linked_by_ordinal(tmp_path, architecture, theirs))
    put(app / "onnxruntime.dll", theirs)
    model = windows.spell(put(app / "модель.onnx", sentence.model()))
    before = snapshot(app)
    tool = put_tree(windows.drive / "tools", released / f"windows-{architecture}") / "loadstone.exe"
    assert "Loadstone" not in windows.run(program, model)[1]

    status, output = windows.run(tool, "swap", windows.spell(app), "--yes")
    assert status == 0, output
    assert "embed.exe will start" in output
    for runtime in ([], install.vc_runtime(install.OLD_RUNTIME)):
        windows.install_runtime(runtime)
        status, output = windows.run(program, model)
        assert status == 0, output
        sentence.assert_ours_answers(output)

    assert windows.run(tool, "swap", windows.spell(app), "--undo")[0] == 0
    assert snapshot(app) == before


def test_paths_longer_than_windows_takes_without_a_prefix(windows, released):
    folder = windows.drive.joinpath(*["модель " * 8 + "x"] * 6)
    folder.mkdir(parents=True)
    model = parse("g (float[400] x) => (y) { y = Add(x, w) }", w=ramp(400))
    onnx.save(model, folder / "M.ONNX", save_as_external_data=True, location="weights.bin")
    np.save(folder / "x.npy", ramp(400))
    library = put(folder / "a.dll", pe_file(["absent.dll"]))
    tool = put(windows.drive / "loadstone.exe", released / "windows-x64" / "loadstone.exe")
    model_file, x, out = (windows.spell(folder / name) for name in ("M.ONNX", "x.npy", "out"))
    status, output = windows.run(tool, "run", model_file, "-i", x, "-o", out)
    assert status == 0, output
    np.testing.assert_array_equal(np.load(folder / "out" / "y.npy"), 2 * ramp(400))
    status, diagnosis = windows.run(tool, "doctor", windows.spell(library))
    assert status == 1
    assert "absent.dll" in diagnosis
    assert "\\\\?" not in output + diagnosis


def test_the_windows_build_runs_a_model_on_the_simulated_driver(windows, released):
    put(windows.drive / "windows" / "system32" / "nvcuda.dll", tasks.build_simulator("windows-x64") / "nvcuda.dll")
    tool = put(windows.drive / "loadstone.exe", released / "windows-x64" / "loadstone.exe")
    model, feed = put(windows.drive / "model.onnx", fetched(models.minilm)), inputs.tokens(2, 16)
    np.savez(windows.drive / "inputs.npz", **feed)
    settings = {"LOADSTONE_STRICT_PROVIDER": "1", "LOADSTONE_SIMULATED_GPU": "sm_61", "CUDA_VISIBLE_DEVICES": "0"}
    arguments = "run", "model.onnx", "-i", "inputs.npz", "-o", "out", "--provider", "cuda"
    status, output = windows.run(tool, *arguments, environment=settings)
    assert status == 0, output
    assert_agrees([np.load(file) for file in (windows.drive / "out").iterdir()], run_ort(model, feed))
    assert re.search(r"Simulated sm_61 +Pascal", windows.run(tool, "doctor", environment=settings)[1])


def test_the_dll_unloads_catches_and_speaks_to_the_debugger(machine, released, tmp_path):
    windows, architecture = machine
    app, compiler = windows.drive / "app", zig_for(ZIG_TARGETS[architecture])
    put_models(app)
    put(app / "onnxruntime.dll", released / f"windows-{architecture}" / "onnxruntime.dll")
    program = compile_program(compiler, "oldest.cpp", app / "oldest.exe", "-municode")
    exports = put(tmp_path / "exports.def", "EXPORTS\nRegisterCustomOps\n")
    compile_program(compiler, "operators.cpp", app / "operators.dll", "-shared", exports)
    put(app / "thrower.dll", visual_cpp_thrower(tmp_path, architecture))

    def run(*arguments, status=0, **options):
        result = windows.run(program, "onnxruntime.dll", *arguments, folder=app, **options)
        assert result[0] == status, result[1]
        return result[1]

    assert_ran_twice(run("neg.onnx"), NEGATIONS)
    assert "the model runs on the CPU" in run("neg.onnx", environment={"ECHO_DEBUG_OUTPUT": "1"})
    assert_ran_twice(run("fail.onnx", "operators.dll"), FAILURES)
    assert "it threw an exception: thrown by Visual C++" in run("fail.onnx", "thrower.dll", status=1)
    assert "needs absent.dll" in run("fail.onnx", "absent.dll", status=1)


def test_the_kernels_for_32_bits(windows_x86, build_folder):
    tasks.cross_build_kernel_tests("windows-x86")
    program = build_folder.with_name("windows-x86") / "bin" / "kernel_tests.exe"
    if not program.exists():
        pytest.skip("the tests were not built for windows-x86, which needs GoogleTest's sources (Debian: googletest)")
    status, output = windows_x86.run(put(windows_x86.drive / program.name, program))
    assert status == 0, output[-4000:]
    has_avx2 = "avx2" in Path("/proc/cpuinfo").read_text().split()
    assert set(re.findall(r" OK \] \w+\.\w+/(\w+)", output)) == {"plain", "sse2", *["avx2"] * has_avx2}


def test_a_dll_that_is_in_use_is_left_alone(windows, released, tmp_path):
    app = windows.drive / "app"
    tool = put_tree(windows.drive / "tools", released / "windows-x64") / "loadstone.exe"
    windows.install_runtime(install.vc_runtime())
    put(app / "onnxruntime.dll", install.old_ort())
    holder = put(
        tmp_path / "hold.c",
        '#include <windows.h>\nint main(int n, char** a) { LoadLibraryA("onnxruntime.dll"); return system(a[1]); }',
    )
    zig("cc", "-target", ZIG_TARGETS["x64"], "-s", holder, "-o", app / "hold.exe")
    before = snapshot(app)
    status, output = windows.run(app / "hold.exe", f"{windows.spell(tool)} swap {windows.spell(app)} --yes")
    assert (status, snapshot(app)) == (2, before)
    assert "is in use" in output


@pytest.mark.parametrize("runtime", ["its own libstdc++", "the system's libstdc++", "LLVM's libc++"])
def test_an_exception_from_another_cpp_runtime_becomes_a_status(released, tmp_path, runtime):
    compiler = {
        "its own libstdc++": lambda: [*gcc(), "-static-libgcc", "-Wl,--exclude-libs,ALL"],
        "the system's libstdc++": lambda: [fetched(clients.tool, "g++")],
        "LLVM's libc++": lambda: zig_for("x86_64-linux-gnu.2.17"),
    }[runtime]()
    put_models(tmp_path)
    operators = compile_program(compiler, "operators.cpp", tmp_path / "libops.so", "-shared", "-fPIC")
    program = compile_program(gcc(), "oldest.cpp", tmp_path / "oldest", "-ldl")
    output = execute(program, released / "linux-x64" / "libonnxruntime.so", tmp_path / "fail.onnx", operators).stdout
    assert_ran_twice(output, FAILURES)


def embed_on(compiler, library, folder):
    copy = put(folder / "libonnxruntime.so.1", library)
    return compile_program(compiler, "embed.cpp", folder / "embed", copy, "-Wl,-rpath,$ORIGIN")


def test_arm64_under_qemu(released, tmp_path):
    toolchain = environments.arm64_gcc()
    compiler = [toolchain / "bin" / "aarch64-conda-linux-gnu-g++", "-static-libstdc++", "-pthread"]
    libgcc = next(toolchain.glob("lib/gcc/aarch64-*/*/libgcc_s.so.1"))
    system = toolchain / "aarch64-conda-linux-gnu"
    qemu = [fetched(clients.tool, "qemu-aarch64"), "-L", system / "sysroot", "-E", f"LD_LIBRARY_PATH={libgcc.parent}"]
    library = released / "linux-arm64" / "libonnxruntime.so"
    sentence.assert_ours_answers(execute(*qemu, embed_on(compiler, library, tmp_path), sentence.model()).stdout)

    put_models(tmp_path)
    operators = compile_program(
        zig_for("aarch64-linux-gnu.2.17"), "operators.cpp", tmp_path / "libops.so", "-shared", "-fPIC"
    )
    program = compile_program(compiler, "oldest.cpp", tmp_path / "oldest", "-ldl")
    assert_ran_twice(execute(*qemu, program, library, tmp_path / "fail.onnx", operators).stdout, FAILURES)


def test_a_processor_without_avx_under_qemu(released, tmp_path):
    program = embed_on(gcc(), released / "linux-x64" / "libonnxruntime.so", tmp_path)
    sentence.assert_ours_answers(
        execute(fetched(clients.tool, "qemu-x86_64"), "-cpu", "core2duo", program, sentence.model()).stdout
    )


def test_musl(released, tmp_path):
    if not MUSL_LOADER.exists():
        pytest.skip("musl is not installed")
    compiler, library = [*zig_for("x86_64-linux-musl"), "-dynamic"], released / "linux-musl-x64" / "libonnxruntime.so"
    sentence.assert_ours_answers(execute(embed_on(compiler, library, tmp_path), sentence.model()).stdout)

    put_models(tmp_path)
    operators = compile_program(compiler, "operators.cpp", tmp_path / "libops.so", "-shared", "-fPIC")
    program = compile_program(compiler, "oldest.cpp", tmp_path / "oldest")
    # musl never unloads a library.
    assert_ran_twice(execute(program, library, tmp_path / "fail.onnx", operators).stdout, FAILURES, "still loaded")


@pytest.mark.parametrize("compiler", ["the system's GCC", "Zig, for musl"])
def test_the_static_library(released, tmp_path, compiler):
    if compiler == "the system's GCC":
        command, target, libraries = [fetched(clients.tool, "g++")], "linux-x64", ["-pthread", "-ldl"]
    else:
        command, target, libraries = zig_for("x86_64-linux-musl"), "linux-musl-x64", []
    archive = shutil.copy(released / target / "static" / "libonnxruntime.a", tmp_path)
    program = compile_program(command, "embed.cpp", tmp_path / "embed", archive, *libraries)
    sentence.assert_ours_answers(execute(program, sentence.model()).stdout)
    assert "there is no such file" in execute(program, tmp_path / "absent.onnx", status=1).stdout


def test_a_swapped_dll_can_be_signed_and_then_loads_and_is_undone(machine, released, swap, tmp_path):
    if not (shutil.which("osslsigncode") and shutil.which("openssl")):
        pytest.skip("osslsigncode or openssl is not installed")
    windows, architecture = machine
    app, theirs = windows.drive / "app", microsofts_dll(architecture)
    program = put(app / "embed.exe", linked_by_ordinal(tmp_path, architecture, theirs))
    model = windows.spell(put(app / "model.onnx", sentence.model()))
    dll = put(app / "onnxruntime.dll", theirs)
    before, where = snapshot(app), ("--root", windows.prefix)
    swap(app, *where, "--from", released)

    key, certificate, signed = tmp_path / "key.pem", tmp_path / "certificate.pem", tmp_path / "signed.dll"
    request = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=Test")
    execute("openssl", *request, "-addext", "extendedKeyUsage=codeSigning", "-keyout", key, "-out", certificate)
    execute("osslsigncode", "sign", "-certs", certificate, "-key", key, "-in", dll, "-out", signed)
    execute("osslsigncode", "verify", "-CAfile", certificate, "-in", put(dll, signed.read_bytes()))
    sentence.assert_ours_answers(windows.run(program, model)[1])

    swap(app, *where, "--from", released)
    assert dll.read_bytes() == signed.read_bytes()
    swap(app, *where, "--undo")
    assert snapshot(app) == before
