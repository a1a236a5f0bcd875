#pragma once

#include <vector>

#include "loadstone/tensor_file.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// The tensors of a .npy, .npz or .pb file, whichever its content is.
std::vector<NamedTensor> parse_tensors(Source source);

}  // namespace loadstone::onnx
