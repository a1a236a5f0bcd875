"""Products as their installers lay them out on Windows."""

from functools import cache

import pefile

from doctor.files import fetched, put, put_files, put_tree
from doctor.pe_files import pe_file
from suite import binaries

OLD_RUNTIME, NEW_RUNTIME = "14.29.30139", "14.44.35208"
GPU_WHEELS = {11: "onnxruntime-gpu==1.17.1", 12: "onnxruntime-gpu==1.23.2"}
CUDNN_PARTS = {
    11: [f"cudnn_{part}_infer64_8.dll" for part in ("ops", "cnn", "adv")],
    12: [f"cudnn_{part}64_9.dll" for part in ("graph", "ops", "cnn", "adv", "heuristic")],
}


def vc_runtime(version=NEW_RUNTIME):
    return fetched(binaries.vc_runtime, version)


def native_files(requirement, python="3.11"):
    return fetched(binaries.wheel, requirement, binaries.WINDOWS, python) / "onnxruntime" / "capi"


def old_ort(architecture="x64"):
    """onnxruntime.dll 1.14, for the CPU."""
    return fetched(binaries.onnxruntime_node, "1.14.0") / "win32" / architecture / "onnxruntime.dll"


def old_providers():
    return sorted(native_files("onnxruntime-gpu==1.14.1", "3.10").glob("*_providers_*.dll"))


@cache
def imports_of(path):
    with pefile.PE(path, fast_load=True) as image:
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
        return {
            entry.dll.decode(): [item.name.decode() for item in entry.imports if item.name]
            for entry in image.DIRECTORY_ENTRY_IMPORT
        }


def stand_ins(users, prefixes):
    """{name: exports} of the libraries with these prefixes, as the users import them."""
    exports = {}
    for user in users:
        for library, symbols in imports_of(user).items():
            if library.startswith(prefixes):
                exports.setdefault(library, {"f"}).update(symbols)
    return exports


def install_cuda(folder, major, real, cudnn_version="8.9.5", cudnn_loads=()):
    """CUDA and its cuDNN, in one folder: NVIDIA's files, or stand-ins with the exports that ONNX Runtime imports."""
    if real:
        for requirement in binaries.NVIDIA_WHEELS[major]:
            put_files(folder, fetched(binaries.wheel, requirement).rglob("*.dll"))
        return folder
    users = [*native_files(GPU_WHEELS[major]).glob("*_providers_*.dll"), *(old_providers() if major == 11 else [])]
    for name, exports in (stand_ins(users, ("cu",)) | dict.fromkeys(CUDNN_PARTS[major], ("f",))).items():
        strings = [*CUDNN_PARTS[major], *cudnn_loads] if name.startswith("cudnn64") else []
        version = (cudnn_version if major == 11 else "9.10.2") if name.startswith("cudnn") else None
        put(folder / name, pe_file(exports=exports, strings=strings, version=version))
    return folder


def toolkit_folder(windows, version):
    return windows.drive / "Program Files" / "NVIDIA GPU Computing Toolkit" / "CUDA" / f"v{version}" / "bin"


def install_driver(windows, version="31.0.15.5186"):
    put(windows.system32 / "nvcuda.dll", pe_file(version=version))


def install_conda(folder, *wheels):
    put_tree(folder, fetched(binaries.windows_python))
    install_wheels(folder, *wheels)
    return folder


def install_venv(folder, *wheels):
    """Its base is a Python beside it, without conda's folders and with only the runtime files that python.org ships."""
    base = folder.parent / "Python311"
    conda = fetched(binaries.windows_python)
    put_files(
        base, [conda / "python.exe", conda / "zlib.dll", *conda.glob("python3*.dll"), *conda.glob("vcruntime140*.dll")]
    )
    put_tree(base / "Lib", conda / "Lib")
    put_tree(base / "DLLs", conda / "DLLs")
    put_files(base / "DLLs", (conda / "Library" / "bin").glob("*.dll"))
    put(folder / "Scripts" / "python.exe", conda / "Lib" / "venv" / "scripts" / "nt" / "python.exe")
    put(folder / "pyvenv.cfg", "home = C:\\Python311\r\ninclude-system-site-packages = false\r\n")
    install_wheels(folder, *wheels)
    return folder


def install_wheels(environment, *requirements):
    for requirement in requirements:
        put_tree(environment / "Lib" / "site-packages", fetched(binaries.wheel, requirement))
