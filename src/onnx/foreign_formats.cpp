#include "onnx/foreign_formats.h"

#include <array>

namespace loadstone::onnx {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs",
     "this is a Git LFS pointer, not the model itself. Run \"git lfs pull\", or download the file that it stands for."},
    {4, "ORTM", "this is in ONNX Runtime's own .ort format. Use the .onnx file that it was converted from."},
    {0, "PK\x03\x04",
     "this is a zip archive, such as a PyTorch or Keras checkpoint, not an ONNX model. Unpack it, or export the model "
     "to ONNX."},
    {0, "\x1F\x8B", "this is a gzip archive, not an ONNX model. Unpack it first."},
    {0, "GGUF", "this is a GGUF file, not an ONNX model. Use an ONNX export of the model."},
    {0, "\x89HDF", "this is an HDF5 file, such as a Keras model, not an ONNX model. Export the model to ONNX."},
    {4, "TFL3", "this is a TensorFlow Lite model, not an ONNX model. Convert it to ONNX."},
    {0, "\x93NUMPY", "this is a NumPy array, not an ONNX model. Name the .onnx file."},
    {0, "<", "this is a web page or XML, not an ONNX model. Download the file itself rather than the page about it."},
    {0, "{", "this is JSON, not an ONNX model. Name the .onnx file, or download it again if this is an error message."},
    {8, "{\"", "this is a safetensors file, which holds weights but no graph. Export the model to ONNX."},
});

}  // namespace

std::optional<std::string_view> explain_foreign_format(Bytes file) {
  if (file.empty()) return "the model is empty: it has 0 bytes. Download or export it again.";
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  for (const Signature& signature : kSignatures) {
    if (text.size() > signature.offset && text.substr(signature.offset).starts_with(signature.magic)) {
      return signature.explanation;
    }
  }
  return std::nullopt;
}

}  // namespace loadstone::onnx
