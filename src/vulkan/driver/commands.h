#pragma once

#include "vulkan/driver/memory_pool.h"

namespace loadstone::vulkan {

// Command buffers that are recorded and forgotten together. One thread at a time may use it.
class Commands {
 public:
  explicit Commands(const LogicalDevice& device);

  // Forgets all that was recorded. None of it may be running.
  void reset();

  // The commands below go into a new buffer, which end() returns.
  void begin();
  VkCommandBuffer end();
  VkCommandBuffer current() const { return buffers_[used_ - 1]; }

  // Everything before it, also in earlier submissions, is done and visible to everything after, and to the host.
  void barrier() const;
  // The same between shaders alone.
  void shader_barrier() const;
  void copy(const Range& source, const Range& target, size_t bytes) const;

 private:
  const LogicalDevice& device_;
  Owned<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> buffers_;
  size_t used_ = 0;
};

Owned<VkFence> make_fence(const LogicalDevice& device);

}  // namespace loadstone::vulkan
