#pragma once

#include "runtime/device/part_plan.h"
#include "vulkan/gpu.h"
#include "vulkan/script.h"

namespace loadstone::vulkan {

// A script as Vulkan's commands, for one place of the arena. They can be submitted again and again.
class Recording {
 public:
  // `locate` gives each binding's range.
  Recording(const LogicalDevice& device, const Script& script, FunctionRef<Range(const Memory&)> locate);

  // At least one. Each must be submitted alone, to be short enough for the system's watchdog.
  std::span<const VkCommandBuffer> submissions() const { return submissions_; }

 private:
  // The ranges that commands have used since the last barrier.
  struct Pending {
    std::vector<Range> reads, writes;
  };

  VkDescriptorSet bind(const Dispatch& dispatch, std::span<const Range> ranges) const;
  void wait_for_conflicts(std::span<const Range> writes, std::span<const Range> reads);
  void record(const Dispatch& dispatch, VkDescriptorSet set);

  const LogicalDevice& device_;
  Owned<VkDescriptorPool> descriptors_;
  Commands commands_;
  std::vector<VkCommandBuffer> submissions_;
  Pending pending_;
  int64_t spent_ = 0;  // In the submission that is being recorded.
};

}  // namespace loadstone::vulkan
