#pragma once

#include "gpu/device.h"
#include "vulkan/driver/commands.h"
#include "vulkan/driver/pipelines.h"

namespace loadstone::vulkan {

// The handle of each of this device's buffers is the address of its Range.
inline Range range_of(const gpu::Span& span) {
  return static_cast<const Range*>(span.buffer)->part(span.offset, span.bytes);
}

// Launches as Vulkan's commands. The copies around them are recorded again only if they change.
class Recording final : public gpu::Recording {
 public:
  Recording(const LogicalDevice& device, Pipelines& pipelines, std::span<const gpu::Launch> launches,
            FunctionRef<gpu::Span(const gpu::Memory&)> locate);

  int64_t run(std::span<const gpu::Copy> uploads, std::span<const gpu::Copy> downloads, double used_share,
              const Threads& threads, Stream* stream) override;

 private:
  // One command buffer, which is short enough for the system's watchdog even with a full cache.
  struct Piece {
    VkCommandBuffer commands = nullptr;
    int64_t fixed_cost = 0;
    int64_t full_cache_cost = 0;
  };

  class Transfer {
   public:
    explicit Transfer(const LogicalDevice& device) : commands_(device) {}
    VkCommandBuffer commands_for(std::span<const gpu::Copy> copies);

   private:
    Commands commands_;
    std::vector<std::pair<Range, Range>> copies_;
    VkCommandBuffer recorded_ = nullptr;
  };

  VkDescriptorSet bind(const Pipeline& pipeline, std::span<const Range> ranges) const;
  void record(const gpu::Launch& launch, const Pipeline& pipeline, VkDescriptorSet set);

  const LogicalDevice& device_;
  int64_t budget_;  // For one submission, as a cost.
  Owned<VkDescriptorPool> descriptors_;
  Commands commands_;
  std::vector<Piece> pieces_ = std::vector<Piece>(1);
  Transfer uploads_;
  Transfer downloads_;
  Owned<VkFence> done_;
};

}  // namespace loadstone::vulkan
