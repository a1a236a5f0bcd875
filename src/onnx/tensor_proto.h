#pragma once

#include <string>
#include <utility>

#include "graph/constant.h"
#include "onnx/external_data.h"
#include "onnx/wire.h"

namespace loadstone::onnx {

// The file that is being read, and those beside it.
struct Source {
  platform::FileBytes file;
  ExternalData external;
};

struct NamedConstant {
  std::string name;
  ConstantHandle constant;
};

NamedConstant read_tensor(Bytes message, Source& source);

// Gives the dense form.
NamedConstant read_sparse_tensor(Bytes message, Source& source);

std::string write_tensor(std::string_view name, const Tensor& tensor);

// A StringStringEntryProto.
std::pair<std::string, std::string> read_entry(Bytes message);

}  // namespace loadstone::onnx
