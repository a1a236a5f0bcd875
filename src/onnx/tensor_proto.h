#pragma once

#include <set>
#include <string>
#include <utility>

#include "graph/constant.h"
#include "loadstone/options.h"
#include "onnx/external_data.h"
#include "onnx/wire.h"

namespace loadstone::onnx {

enum TensorField : uint32_t {
  kTensorDims = 1,
  kTensorDataType = 2,
  kTensorFloats = 4,
  kTensorInt32s = 5,
  kTensorStrings = 6,
  kTensorInt64s = 7,
  kTensorName = 8,
  kTensorRawData = 9,
  kTensorDoubles = 10,
  kTensorUint64s = 11,
  kTensorExternalData = 13,
  kTensorDataLocation = 14,
};

// The file that is being read, and those beside it.
struct Source {
  platform::FileBytes file;
  ExternalData external;
  std::map<std::string, ModelOverrides::Initializer> replacements;
  std::set<std::string> replaced;
  uint64_t sparse_bytes = 0;  // The total size of the sparse tensors made dense so far.
  size_t ort_file_bytes = 0;  // If `file` is the translation of an .ort file, the size of that.
};

struct NamedConstant {
  std::string name;
  ConstantHandle constant;
};

NamedConstant read_tensor(Bytes message, Source& source);

// Like read_tensor, but returns the source's replacement for the initializer, if it has one, without reading the data.
NamedConstant read_initializer(Bytes message, Source& source);

// Reads a sparse tensor, and returns it as a dense one.
NamedConstant read_sparse_tensor(Bytes message, Source& source);

// Encodes every field of a TensorProto except its elements.
std::string write_tensor_header(std::string_view name, ElementType type, const Shape& shape);
std::string write_tensor(std::string_view name, const Tensor& tensor);
std::string write_external_tensor(std::string_view name, ElementType type, const Shape& shape,
                                  std::string_view location, uint64_t offset, uint64_t length);
// Supplies the elements to `external`, and encodes a reference to them, so that they are not copied.
std::string write_tensor_in_memory(std::string_view name, ElementType type, const Shape& shape,
                                   platform::FileBytes elements, ExternalData& external);

// Reads a StringStringEntryProto as a key and a value.
std::pair<std::string, std::string> read_entry(Bytes message);
std::string write_entry(std::string_view key, std::string_view value);

}  // namespace loadstone::onnx
