// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "loadstone/tensor.h"

namespace loadstone::onnx {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes every header version, byte order and axis order. Refuses pickled objects.
Tensor read_npy(std::string_view file);

std::string write_npy(const Tensor& tensor);

}  // namespace loadstone::onnx
