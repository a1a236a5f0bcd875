#pragma once

#include <cstdint>
#include <span>

namespace loadstone::vulkan {

enum class Shader : uint8_t {
  Gather,
  Map,
  QueryAttention,
  Reduce,
  Resample,
  Rotary,
  RowProduct,
  Rows,
  Slide,
  TiledAttention,
  TiledProduct,
};

// SPIR-V.
std::span<const uint32_t> code_of(Shader shader);

}  // namespace loadstone::vulkan
