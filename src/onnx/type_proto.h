#pragma once

#include "loadstone/value_type.h"
#include "onnx/wire.h"

namespace loadstone::onnx {

// The standard's deepest type is an optional sequence of maps of tensors.
inline constexpr int kDeepestType = 16;

ValueType read_type(Bytes message);

ValueInfo read_value_info(Bytes message);

std::string write_type(const ValueType& type);
std::string write_value_info(std::string_view name, const ValueType& type);

}  // namespace loadstone::onnx
