// What a shader asks of the device's float32 arithmetic. Asking for what a device lacks is an error, so the requests
// are added to the compiled code once the device is known.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace loadstone::vulkan {

struct FloatControls {
  bool keeps_denormals = false;
  bool rounds_to_even = false;
};

// SPIR-V with one entry point. It always asks that infinities, NaN and the sign of zero be kept.
std::vector<uint32_t> with_float_controls(std::span<const uint32_t> code, FloatControls controls);

}  // namespace loadstone::vulkan
