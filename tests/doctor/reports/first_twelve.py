"""Each function rebuilds one public report, which its docstring names."""

import struct

from doctor.files import put
from doctor.reports.machines import Case


def a_bundled_libstdcpp_hides_the_systems(linux):
    """pyinstaller/pyinstaller#6993"""
    inner, driver = "/opt/viewer/_internal", f"{linux.LIBRARIES}/libLLVM-13.so.1"
    linux.program("/opt/viewer/viewer")
    put(linux / inner / "base_library.zip", "")
    linux.library(f"{inner}/libstdc++.so.6", version="GLIBCXX_3.4.28")
    linux.library(f"{inner}/libscene.so", ["libLLVM-13.so.1"])
    linux.library(f"{linux.LIBRARIES}/libstdc++.so.6", defines=["wait"], version=["GLIBCXX_3.4.28", "GLIBCXX_3.4.30"])
    linux.library(driver, {"libstdc++.so.6": "GLIBCXX_3.4.30"}, calls=["wait"])
    message = f"{inner}/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by {driver})"
    return Case("/opt/viewer", message, r"x86_64-linux-gnu/libstdc\+\+.so.6 has it.*_internal", r"leave libstdc\S+ out")


def mkl_dropped_a_symbol(linux):
    """pytorch/pytorch#123097"""
    packages = linux.python("/opt/conda")
    linux.library("/opt/conda/lib/libmkl_core.so.2")
    linux.conda_package("/opt/conda", "mkl", "2024.1.0", ["lib/libmkl_core.so.2"])
    library = f"{packages}/torch/lib/libtorch_cpu.so"
    linux.library(library, ["libmkl_core.so.2"], calls=["iJIT_NotifyEvent"], runpath="/opt/conda/lib")
    linux.library(f"{packages}/torch/_C.cpython-311-x86_64-linux-gnu.so", ["libtorch_cpu.so"], runpath="$ORIGIN/lib")
    linux.conda_package("/opt/conda", "pytorch", "2.2.2", [library.removeprefix("/opt/conda/")])
    message = f"ImportError: {library}: undefined symbol: iJIT_NotifyEvent"
    return Case(library, message, "iJIT_NotifyEvent", "conda install --prefix /opt/conda mkl==2024.0.0")


def a_toolkit_hides_a_wheels_library(linux):
    """pytorch/pytorch#152783"""
    packages, symbol = linux.python("/srv/env"), "__nvJitLinkCreate_12_8"
    linux.library("/usr/local/cuda-12.1/lib64/libnvJitLink.so.12")
    linux.library(f"{packages}/nvidia/nvjitlink/lib/libnvJitLink.so.12", defines=[symbol])
    library = f"{packages}/nvidia/cusparse/lib/libcusparse.so.12"
    linux.library(library, ["libnvJitLink.so.12"], calls=[symbol], runpath="$ORIGIN/../../nvjitlink/lib")
    message = f"ImportError: {library}: undefined symbol: {symbol}, version libnvJitLink.so.12"
    cause = r"nvjitlink/lib/libnvJitLink.so.12 has it.*LD_LIBRARY_PATH.*cuda-12.1/lib64/libnvJitLink"
    return Case(library, message, cause, "unset LD_LIBRARY_PATH", path="/usr/local/cuda-12.1/lib64")


def a_renamed_cudnn_opens_its_parts(linux):
    """MahmoudAshraf97/whisper-diarization#259"""
    packages, cudnn = linux.python("/srv/env"), "libcudnn-463fd6d5.so.9.1.0"
    linux.library(f"{packages}/ctranslate2.libs/{cudnn}", strings=["libcudnn_ops.so"])
    extension = f"{packages}/ctranslate2/_ext.cpython-311-x86_64-linux-gnu.so"
    linux.library(extension, [cudnn], rpath="$ORIGIN/../ctranslate2.libs")
    linux.library(f"{packages}/nvidia/cudnn/lib/libcudnn_ops.so.9")
    message = "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9, libcudnn_ops.so}"
    return Case(
        "/srv/env", message, "libcudnn_ops.so.9.*nvidia/cudnn/lib", "PATH=.*nvidia/cudnn/lib", folder="/srv/env"
    )


def static_tls_in_a_library_that_is_opened_late(linux):
    """jemalloc/jemalloc#1237"""
    library = f"{linux.LIBRARIES}/libjemalloc.so.2"
    linux.library(library, static_tls=65536)
    message = f"OSError: {library}: cannot allocate memory in static TLS block"
    return Case(library, message, "not a lack of memory", "build it again.*LD_PRELOAD=")


def misaligned(file):
    content = bytearray(file.read_bytes())
    address = struct.unpack_from("<Q", content, 32)[0] + 56 + 16
    struct.pack_into("<Q", content, address, struct.unpack_from("<Q", content, address)[0] + 0x10)
    return put(file, bytes(content))


def stripped_after_patchelf(linux):
    """pypa/auditwheel#716"""
    packages = linux.python("/srv/env")
    misaligned(linux.library(f"{packages}/grid.libs/libblas-0a1b2c3d.so"))
    extension = f"{packages}/grid/_core.abi3.so"
    linux.library(extension, ["libblas-0a1b2c3d.so"], rpath="$ORIGIN/../grid.libs")
    message = (
        f'  File "{packages}/grid/__init__.py", line 3\n'
        "ImportError: libblas-0a1b2c3d.so: ELF load command address/offset not properly aligned"
    )
    return Case("/srv/env", message, "damaged.*load segment 2", "strip.*patchelf.*come first")


def a_link_became_text(linux):
    """qpdf/qpdf#895"""
    linux.program("/opt/qpdf/bin/qpdf", ["libqpdf.so.29"], runpath="$ORIGIN/../lib")
    linux.library("/opt/qpdf/lib/libqpdf.so.29.2.0", soname="libqpdf.so.29")
    put(linux / "/opt/qpdf/lib/libqpdf.so.29", "libqpdf.so.29.2.0")
    message = (
        "/opt/qpdf/bin/qpdf: error while loading shared libraries: /opt/qpdf/bin/../lib/libqpdf.so.29: file too short"
    )
    return Case(
        "/opt/qpdf", message, "link that was stored as text", "ln -sf libqpdf.so.29.2.0 /opt/qpdf/lib/libqpdf.so.29"
    )


def dll_import_names_a_dll_on_linux(linux, dotnet):
    """microsoft/onnxruntime#27263"""
    native = "runtimes/linux-x64/native/libonnxruntime.so"
    linux.library(f"/app/{native}", defines=["OrtGetApiBase"])
    dotnet.application(
        linux / "/app", [("onnxruntime.dll", "OrtGetApiBase")], {"Microsoft.ML.OnnxRuntime/1.24.1": [native]}
    )
    message = (
        "System.DllNotFoundException: Unable to load shared library 'onnxruntime.dll' or one of its dependencies.\n"
        "/app/runtimes/linux-x64/native/onnxruntime.dll.so: cannot open shared object file: No such file or directory"
    )
    return Case("/app", message, "none of the names", "update.*ln -sfn libonnxruntime.so", folder="/app")


def built_for_numpy_1(linux):
    """microsoft/onnxruntime#21063"""
    packages, core = (
        linux.python("/srv/env"),
        "onnxruntime/capi/onnxruntime_pybind11_state.cpython-311-x86_64-linux-gnu.so",
    )
    linux.library(f"{packages}/{core}", strings=["numpy.core._multiarray_umath", "_ARRAY_API not found"])
    linux.wheel(packages, "onnxruntime", "1.18.0", [core])
    linux.wheel(packages, "numpy", "2.0.0")
    message = f'  File "{packages}/onnxruntime/capi/_pybind_state.py", line 32\nAttributeError: _ARRAY_API not found'
    return Case("/srv/env", message, "built for NumPy 1", "numpy<2.*onnxruntime>=1.19")


def an_openmp_runtime_that_is_in_no_redistributable(windows):
    """pytorch/pytorch#131662"""
    packages = windows.python(r"C:\Python311")
    library = rf"{packages}\torch\lib\fbgemm.dll"
    windows.file(library, ["libomp140.x86_64.dll"])
    windows.wheel(packages, "torch", "2.4.0", ["torch/lib/fbgemm.dll"])
    message = (
        f'OSError: [WinError 126] The specified module could not be found. Error loading "{library}" or one of its '
        "dependencies."
    )
    return Case(library, message, "libomp140.x86_64.dll", "torch>=2.4.1.*in no redistributable")


def two_openmp_runtimes(windows):
    """pytorch/csprng#115"""
    packages = windows.python(r"C:\conda")
    windows.file(r"C:\conda\Library\bin\libiomp5md.dll")
    windows.conda_package(r"C:\conda", "intel-openmp", "2021.2.0", ["Library/bin/libiomp5md.dll"])
    windows.file(rf"{packages}\numpy\_mkl.pyd", ["libiomp5md.dll"])
    put(windows / packages / "torch" / "__init__.py", "os.add_dll_directory(libraries)")
    windows.file(rf"{packages}\torch\lib\libiomp5md.dll")
    windows.file(rf"{packages}\torch\_C.pyd", ["libiomp5md.dll"])
    message = "OMP: Error #15: Initializing libiomp5md.dll, but found libiomp5md.dll already initialized."
    return Case(
        r"C:\conda", message, r"Library\\bin\\libiomp5md.dll.*torch\\lib\\libiomp5md", "keep one", path=r"C:\conda"
    )


def a_policy_blocks_an_unsigned_file(windows):
    """lemonade-sdk/lemonade#1152"""
    windows.registry(r"CI\Policy", VerifiedAndReputablePolicyState=1)
    windows.file(r"C:\app\server.exe", ["engine.dll"], program=True)
    library = r"C:\app\engine.dll"
    windows.file(library)
    message = f'OSError: [WinError 4551] An Application Control policy has blocked this file. Error loading "{library}"'
    return Case(r"C:\app", message, "Smart App Control.*no signature.*engine.dll", "signed build", warns=True)
