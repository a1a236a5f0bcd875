// Which of a machine's devices serves a request.
#pragma once

#include <span>
#include <string>

#include "base/platform/adapters.h"
#include "loadstone/gpu.h"

namespace loadstone::vulkan {

inline constexpr uint32_t kNvidia = 0x10DE;

struct DeviceRequest {
  enum class Power { Any, High, Low };

  int64_t number = 0;
  bool counts_as_cuda = false;  // The number then counts only NVIDIA's devices, if there are any.
  std::string name;             // A part of the device's name, in any letter case. It may name a software device.
  Power power = Power::Any;
  // If there are any, and no name is given, the number counts these.
  std::vector<platform::Adapter> dxgi_adapters;
};

// Returns an index, or throws ErrorCode::ProviderFail with the reason. That ends in `driver_advice` if there is no GPU.
size_t choose_device(std::span<const GpuInfo> devices, const DeviceRequest& request, std::string_view driver_advice);

}  // namespace loadstone::vulkan
