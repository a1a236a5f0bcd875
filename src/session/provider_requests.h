#pragma once

#include <memory>

#include "loadstone/options.h"
#include "runtime/device/seating.h"
#include "vulkan/provider.h"

namespace loadstone {

// What becomes of the providers that a session's options ask for. Where the CPU takes the place of one, this warns
// once, or throws under LOADSTONE_STRICT_PROVIDER.
class ProviderRequests {
 public:
  // The arguments are as for vulkan::open_provider.
  ProviderRequests(const SessionOptions& options, const Registry& registry, const Optimizer& optimizer,
                   const Threads& threads);

  // Null if the CPU runs everything.
  const std::shared_ptr<const vulkan::GpuProvider>& gpu() const { return gpu_; }
  LightGroups light_groups() const { return light_groups_; }

  // Lets go of the GPU if it got no node.
  void note_placement(const Placement& placement);

 private:
  void fall_to_cpu(const std::string& problem, const std::string& remark = "") const;
  void warn(const std::string& text) const;

  const SessionOptions& options_;
  std::shared_ptr<const vulkan::GpuProvider> gpu_;
  LightGroups light_groups_ = LightGroups::ToCpuIfBesideIt;
};

}  // namespace loadstone
