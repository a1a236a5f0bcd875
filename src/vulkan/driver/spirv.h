#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "gpu/capabilities.h"

namespace loadstone::vulkan {

struct Spirv {
  gpu::Paths needs;
  std::span<const uint32_t> words;
};

// The variant that makes most of these paths, or else the plainest. `shader` is as in gpu::Launch.
const Spirv& spirv_of(std::string_view shader, gpu::Paths paths);

}  // namespace loadstone::vulkan
