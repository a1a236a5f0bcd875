#pragma once

#include <string>

namespace loadstone::doctor {

// Finds ONNX Runtime's own library on this machine. `target` is that file, or an application or Python environment
// that has it, also if a swap has set it aside. Without a target, it tries the active Python environment, and then a
// swap of the current folder. Throws if there is none.
std::string find_original_library(const std::string& target);

}  // namespace loadstone::doctor
