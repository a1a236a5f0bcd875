#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace loadstone::vulkan {

// `shader` is as in gpu::Launch.
std::span<const uint32_t> spirv_of(std::string_view shader);

}  // namespace loadstone::vulkan
