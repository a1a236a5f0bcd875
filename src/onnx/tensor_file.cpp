#include "loadstone/tensor_file.h"

#include "base/device.h"
#include "base/format.h"
#include "base/utf8.h"
#include "base/zip.h"
#include "onnx/foreign_formats.h"
#include "onnx/npy.h"
#include "onnx/tensor_formats.h"

namespace loadstone {
namespace {

constexpr std::string_view kNpyExtension = ".npy";

std::vector<NamedTensor> read_npz(std::string_view content) {
  std::vector<NamedTensor> tensors;
  for_each_zip_member(content, [&](std::string_view name, std::string_view member) {
    if (!name.ends_with(kNpyExtension) && !member.starts_with(onnx::kNpyMagic)) {
      fail_argument(
          "this is a zip archive that holds {}, such as a workbook or a checkpoint, not a .npz file of arrays. "
          "Save the tensors with numpy.savez.",
          in_quotes(name));
    }
    if (name.ends_with(kNpyExtension)) name.remove_suffix(kNpyExtension.size());
    try {
      tensors.push_back({std::string(name), onnx::read_npy(member)});
    } catch (const Error& error) {
      throw error.within("array " + in_quotes(name));
    }
  });
  return tensors;
}

NamedTensor read_pb(onnx::Source& source) {
  try {
    const onnx::NamedConstant named = onnx::read_tensor(source.file.bytes, source);
    return {named.name, named.constant->tensor()};
  } catch (const Error& error) {
    if (const auto explanation = onnx::explain_as_no_tensor(source.file.bytes)) fail_argument("{}", *explanation);
    // Every writer starts with an axis or the type.
    const bool starts_as_tensor = onnx::text_of(source.file.bytes).find_first_of("\x08\x10") == 0;
    fail_argument("this is not a .npy or .npz file, nor {}. Save the tensor with numpy.save.",
                  starts_as_tensor || error.code() != ErrorCode::InvalidProtobuf
                      ? message("a whole ONNX tensor ({})", error.what())
                      : "an ONNX tensor");
  }
}

std::string encode_by_extension(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  const std::string extension = lower_case(platform::text_of_path(path.extension()));
  if (extension == ".npz") {
    ZipWriter archive;
    for (const NamedTensor& named : tensors) {
      archive.add(named.name + std::string(kNpyExtension), onnx::write_npy(on_device(named.tensor, nullptr)));
    }
    return archive.finish();
  }
  if (extension != kNpyExtension && extension != ".pb") fail_argument("the name must end in .npy, .npz or .pb.");
  if (tensors.size() != 1) fail_argument("a {} file holds one tensor, not {}. Use .npz.", extension, tensors.size());
  const Tensor tensor = on_device(tensors[0].tensor, nullptr);
  return extension == kNpyExtension ? onnx::write_npy(tensor) : onnx::write_tensor(tensors[0].name, tensor);
}

}  // namespace

std::vector<NamedTensor> onnx::parse_tensors(Source source) {
  const std::string_view content = text_of(source.file.bytes);
  if (content.empty()) fail_argument("the file is empty. Save the tensor again.");
  if (content.starts_with(kNpyMagic)) return {{"", read_npy(content)}};
  if (content.starts_with("PK\x03") || content.starts_with("PK\x05")) return read_npz(content);
  return {read_pb(source)};
}

std::vector<NamedTensor> read_tensors(const std::filesystem::path& path) {
  try {
    return onnx::parse_tensors({platform::open_file(path), onnx::ExternalData::beside(path)});
  } catch (const Error& error) {
    throw error.within(printable(platform::text_of_path(path)));
  }
}

std::vector<NamedTensor> decode_tensors(std::span<const std::byte> file) { return onnx::parse_tensors({{file}}); }

std::string encode_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  try {
    return encode_by_extension(path, tensors);
  } catch (const Error& error) {
    throw error.within(printable(platform::text_of_path(path)));
  }
}

void write_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  platform::write_file(path, encode_tensors(path, tensors));
}

}  // namespace loadstone
