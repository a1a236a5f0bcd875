#include "onnx/foreign_formats.h"

#include "base/file_kind.h"
#include "base/format.h"

namespace loadstone::onnx {
namespace {

constexpr std::string_view kPullAdvice = "Run \"git lfs pull\", or download the file that it stands for.";

std::string_view advice_for_model(FileKind kind) {
  switch (kind) {
    case FileKind::LfsPointer: return kPullAdvice;
    case FileKind::OtherModel: return "Export the model to ONNX.";
    case FileKind::Zip: return "Unpack it, or if it is a PyTorch or Keras checkpoint, export the model to ONNX.";
    case FileKind::Archive: return "Unpack it first.";
    case FileKind::Markup: return "Download the file itself rather than the page about it.";
    case FileKind::Json:
    case FileKind::Text: return "Name the binary .onnx file, or download it again if this is an error message.";
    default: return "Name the .onnx file.";
  }
}

std::string_view advice_for_tensor(FileKind kind) {
  switch (kind) {
    case FileKind::LfsPointer: return kPullAdvice;
    case FileKind::Archive: return "Unpack it first.";
    case FileKind::Table: return "Load it with numpy.loadtxt and save it with numpy.save, or write it as JSON.";
    case FileKind::Media: return "Decode it into the array that the model takes, and save that with numpy.save.";
    default: return "Save the tensor with numpy.save.";
  }
}

// Only a tensor has a type's number in field 2, where a model has its producer's name.
bool is_tensor_message(Bytes file) {
  bool has_type = false;
  try {
    for_each_field(file,
                   [&](const Field& field) { has_type |= field.number() == 2 && field.type() == WireType::Varint; });
  } catch (const Error&) {
    return false;
  }
  return has_type;
}

}  // namespace

std::optional<std::string> explain_as_no_model(Bytes file) {
  if (file.empty()) return "the model is empty: it has 0 bytes. Download or export it again.";
  const auto [kind, description] = identify_file(text_of(file));
  if (kind == FileKind::OnnxModel) return std::nullopt;
  if (kind != FileKind::Unknown)
    return message("this is {}, not an ONNX model. {}", description, advice_for_model(kind));
  if (is_tensor_message(file)) return "this is an ONNX tensor, not an ONNX model. Name the .onnx file.";
  return std::nullopt;
}

std::optional<std::string> explain_as_no_tensor(Bytes file) {
  const auto [kind, description] = identify_file(text_of(file));
  if (kind == FileKind::Unknown) return std::nullopt;
  return message("this is {}, not a .npy, .npz or .pb file of a tensor. {}", description, advice_for_tensor(kind));
}

}  // namespace loadstone::onnx
