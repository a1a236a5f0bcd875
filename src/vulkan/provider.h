// The Vulkan provider, as the rest of the library sees it.
#pragma once

#include <memory>

#include "optimize/optimizer.h"
#include "runtime/provider.h"
#include "vulkan/choice.h"

namespace loadstone::vulkan {

inline constexpr std::string_view kProviderName = "VulkanExecutionProvider";

GpuSurvey survey();
bool has_device(const DeviceRequest& request);

// Those of model files that have a kernel.
std::vector<std::string> operator_names();

struct ProviderSettings {
  DeviceRequest device;
  int64_t most_bytes = INT64_MAX;  // For the weights and workspaces on the device.
};

// Serves one session.
class GpuProvider : public Provider {
 public:
  virtual DeviceStatistics statistics() const = 0;
};

// Throws ErrorCode::ProviderFail with the reason if no device serves. The registry must outlive what it compiles, and
// the optimizer and the threads must outlive the compiling.
std::shared_ptr<const GpuProvider> open_provider(const ProviderSettings& settings, const Registry& registry,
                                                 const Optimizer& optimizer, const Threads& threads);

}  // namespace loadstone::vulkan
