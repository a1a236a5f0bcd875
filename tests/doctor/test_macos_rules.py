import pytest

from doctor.files import fetched, put
from suite import binaries

ORT = "libonnxruntime.1.14.0.dylib"


@pytest.fixture
def darwin():
    return fetched(binaries.onnxruntime_node, "1.14.0") / "darwin"


def test_rpath_leads_to_microsofts_library(doctor, darwin, tmp_path):
    binding = put(tmp_path / "binding.node", darwin / "arm64" / "onnxruntime_binding.node")
    assert doctor(binding).errors == {("missing-library", ORT)}
    put(tmp_path / ORT, darwin / "x64" / ORT)
    assert doctor(binding).errors == {("wrong-architecture", ORT)}
    put(tmp_path / ORT, darwin / "arm64" / ORT)
    assert doctor(binding, "--tree").loaded_files() == {str(binding), str(tmp_path / ORT)}


def test_a_universal_file_serves_both_architectures(doctor, darwin, tmp_path):
    content = bytearray(b"\xca\xfe\xba\xbe\0\0\0\2".ljust(1 << 14, b"\0"))
    for index, architecture in enumerate(["x64", "arm64"]):
        part = (darwin / architecture / ORT).read_bytes()
        fields = [int.from_bytes(part[4:8], "little"), 0, len(content), len(part), 14]
        content[8 + 20 * index : 28 + 20 * index] = b"".join(field.to_bytes(4, "big") for field in fields)
        content += part + bytes(-len(part) % (1 << 14))
    put(tmp_path / ORT, bytes(content))
    for architecture in ("x64", "arm64"):
        assert (
            doctor(put(tmp_path / "binding.node", darwin / architecture / "onnxruntime_binding.node"))["findings"] == []
        )


def test_the_system_is_too_old(doctor, darwin, tmp_path):
    put(tmp_path / "System/Library/CoreServices/SystemVersion.plist", "<key>ProductVersion</key><string>10.9</string>")
    assert doctor(put(tmp_path / "app" / ORT, darwin / "x64" / ORT), "--root", tmp_path).errors == {("os-too-old", ORT)}


def test_the_relatives_of_rpath_and_a_missing_symbol(doctor, zig, tmp_path):
    def build(path, source, *options):
        path.parent.mkdir(parents=True, exist_ok=True)
        zig("cc", "-target", "aarch64-macos", put(tmp_path / "source.c", source), *options, "-o", path)
        return path

    app = tmp_path / "app"
    inner = build(app / "lib/libinner.dylib", "void g() {}", "-shared", "-install_name", "@loader_path/libinner.dylib")
    outer = build(
        app / "lib/libouter.dylib",
        "void g(); void f() { g(); }",
        "-shared",
        "-install_name",
        "@rpath/libouter.dylib",
        inner,
    )
    program = build(app / "bin/tool", "void f(); int main() { f(); }", outer, "-Wl,-rpath,@executable_path/../lib")
    assert doctor(program, "--tree").loaded_files() == {str(program), str(outer), str(inner)}
    build(inner, "void h() {}", "-shared", "-install_name", "@loader_path/libinner.dylib")
    assert doctor(program).errors == {("missing-symbol", "libinner.dylib")}
