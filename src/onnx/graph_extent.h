#pragma once

#include "onnx/function_proto.h"

namespace loadstone::onnx {

// Throws if inlining the model's functions would exceed a limit, or if a function is recursive. It builds nothing and
// measures each function once, so its time is linear in the file's size.
void check_extent(Bytes graph, const Functions& functions, size_t file_bytes);

}  // namespace loadstone::onnx
