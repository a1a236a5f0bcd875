#pragma once

#include <optional>
#include <string_view>

#include "onnx/wire.h"

namespace loadstone::onnx {

// If the bytes are something that people mistake for an ONNX model: what they are, and what to do.
std::optional<std::string_view> explain_foreign_format(Bytes file);

}  // namespace loadstone::onnx
