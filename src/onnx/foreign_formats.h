// Recognizes files of other formats, so that the error for an unreadable file can say what it is and what to do.
#pragma once

#include <optional>
#include <string>

#include "onnx/wire.h"

namespace loadstone::onnx {

std::optional<std::string> explain_as_no_model(Bytes file);
std::optional<std::string> explain_as_no_tensor(Bytes file);

}  // namespace loadstone::onnx
