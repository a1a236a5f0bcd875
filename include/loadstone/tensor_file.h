// Tensors in NumPy's .npy and .npz files and ONNX's .pb files.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "loadstone/export.h"
#include "loadstone/tensor.h"

namespace loadstone {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// The format is told from the content. A .npy file has one tensor, without a name.
LOADSTONE_API std::vector<NamedTensor> read_tensors(const std::filesystem::path& path);
LOADSTONE_API std::vector<NamedTensor> decode_tensors(std::span<const std::byte> file);

// The format is told from the extension. Only .npz holds more than one tensor.
LOADSTONE_API void write_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors);
// The bytes that it would write.
LOADSTONE_API std::string encode_tensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors);

// One of ONNX Runtime's LoRA adapters, an .onnx_adapter file. Its parameters are inputs for a run.
struct Adapter {
  int32_t version = 0;
  int32_t model_version = 0;
  std::vector<NamedTensor> parameters;
};

// Only the parameters.
LOADSTONE_API std::vector<NamedTensor> read_adapter(std::span<const std::byte> file);
LOADSTONE_API Adapter decode_adapter(std::span<const std::byte> file);
LOADSTONE_API std::string encode_adapter(const Adapter& adapter);

// Whether .npy and .npz files can hold this type. .pb files hold every type.
LOADSTONE_API bool numpy_has(ElementType type);

}  // namespace loadstone
