#include "base/file_kind.h"

#include <array>

#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone {
namespace {

using namespace std::string_view_literals;

struct Magic {
  size_t offset;
  std::string_view bytes;
  FileIdentity identity;
};

constexpr auto kMagics = std::to_array<Magic>({
    {0, "version https://git-lfs", {FileKind::LfsPointer, "a Git LFS pointer"}},
    {0, "\x93NUMPY", {FileKind::NumpyArray, "a NumPy array"}},
    {4, "ORTM", {FileKind::OrtModel, "a model in ONNX Runtime's own .ort format"}},
    {4, "TORT", {FileKind::Adapter, "a LoRA adapter"}},
    {4, "TFL3", {FileKind::OtherModel, "a TensorFlow Lite model"}},
    {0, "GGUF", {FileKind::OtherModel, "a GGUF file"}},
    {0, "\x89HDF", {FileKind::OtherModel, "an HDF5 file, such as a Keras model"}},
    {5, "\0\0\0{\""sv, {FileKind::OtherModel, "a safetensors file, which holds weights but no graph"}},
    {0, "\x80\x02", {FileKind::OtherModel, "a Python pickle"}},
    {0, "\x80\x03", {FileKind::OtherModel, "a Python pickle"}},
    {0, "\x80\x04", {FileKind::OtherModel, "a Python pickle"}},
    {0, "\x80\x05", {FileKind::OtherModel, "a Python pickle"}},
    {0, "PK\x03\x04", {FileKind::Zip, "a zip archive"}},
    {0, "\x1F\x8B", {FileKind::Archive, "a gzip archive"}},
    {4, "1AY&SY", {FileKind::Archive, "a bzip2 archive"}},
    {0, "\3757zXZ", {FileKind::Archive, "an xz archive"}},
    {0, "\x28\xB5\x2F\xFD", {FileKind::Archive, "a zstd archive"}},
    {0, "7z\xBC\xAF", {FileKind::Archive, "a 7-Zip archive"}},
    {0, "Rar!\x1A", {FileKind::Archive, "a RAR archive"}},
    {257, "ustar", {FileKind::Archive, "a tar archive"}},
    {0, "\x89PNG", {FileKind::Media, "a PNG image"}},
    {0, "\xFF\xD8\xFF", {FileKind::Media, "a JPEG image"}},
    {0, "GIF8", {FileKind::Media, "a GIF image"}},
    {0, "II*\0"sv, {FileKind::Media, "a TIFF image"}},
    {8, "WEBP", {FileKind::Media, "a WebP image"}},
    {8, "WAVE", {FileKind::Media, "a WAV sound file"}},
    {0, "fLaC", {FileKind::Media, "a FLAC sound file"}},
    {0, "OggS", {FileKind::Media, "an Ogg media file"}},
    {0, "ID3\x03", {FileKind::Media, "an MP3 sound file"}},
    {0, "ID3\x04", {FileKind::Media, "an MP3 sound file"}},
    {4, "ftyp", {FileKind::Media, "an MP4 media file"}},
    {0, "%PDF", {FileKind::Media, "a PDF document"}},
    {0, "PAR1\x15", {FileKind::Media, "a Parquet table"}},
    {0, "\xD0\xCF\x11\xE0", {FileKind::Media, "an Office document, such as an Excel workbook"}},
    {0, "\177ELF", {FileKind::Program, "a program or library"}},
    {0, "\xCF\xFA\xED\xFE", {FileKind::Program, "a program or library"}},
    {0, "MZ\x90\0"sv, {FileKind::Program, "a program or library"}},
    {0, "MZx\0"sv, {FileKind::Program, "a program or library"}},
});

// Every writer puts the IR version first, then the producer, domain, description or graph. A tensor starts with the
// same key, for its first axis, but goes on with another axis or its type.
bool starts_as_model(std::string_view start) {
  return start.size() > 3 && start[0] == 0x08 && start[1] > 0 && start[1] < 0x20 &&
         contains("\x12\x1A\x22\x28\x32\x3A", start.substr(2, 1));
}

FileIdentity identify_text(std::string_view start) {
  const std::string decoded = decode_text(start);
  const std::string_view text = trim(decoded);
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x80; };
  const auto is_control = [&](char byte) { return is_ascii(byte) && byte < ' ' && !is_space(byte); };
  if (text.empty()) return {FileKind::Text, "blank text"};
  // Binary data with many zeros passes for UTF-16, but seldom starts with ASCII then.
  if (std::ranges::any_of(text, is_control) || (!is_ascii(text[0]) && decode_utf8(start).length == 0)) return {};
  if (!is_ascii(text[0]) && contains(start, "\0"sv)) return {};
  if (matches(text, "ir_version:*|<*ir_version:*")) return {FileKind::Text, "an ONNX model written out as text"};
  if (text[0] == '<') return {FileKind::Markup, "a web page or XML"};
  if (text[0] == '{' || text[0] == '[') return {FileKind::Json, "JSON"};
  const bool has_brackets = text.find_first_of("[{") != text.npos;
  if (!has_brackets && matches(text, "*#,*|*#;*|*#\t*|*\",\"*|*\";\"*"))
    return {FileKind::Table, "a table of text, such as CSV"};
  return {FileKind::Text, "text"};
}

}  // namespace

FileIdentity identify_file(std::string_view content) {
  const std::string_view start = content.substr(0, 1024);
  if (start.empty()) return {};
  if (starts_as_model(start)) return {FileKind::OnnxModel, "an ONNX model"};
  for (const Magic& magic : kMagics) {
    if (start.size() > magic.offset && start.substr(magic.offset).starts_with(magic.bytes)) return magic.identity;
  }
  return identify_text(start);
}

}  // namespace loadstone
