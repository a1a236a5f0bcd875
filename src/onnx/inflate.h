#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace loadstone::onnx {

// Decodes a DEFLATE stream (RFC 1951) that must yield exactly `size` bytes. It is our own because no zlib is
// packaged for static linking on all our targets.
std::string inflate(std::string_view stream, uint64_t size);

}  // namespace loadstone::onnx
