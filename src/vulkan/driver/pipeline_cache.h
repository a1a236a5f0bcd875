#pragma once

#include <filesystem>

#include "vulkan/driver/logical_device.h"

namespace loadstone::vulkan {

// The driver's compiled shaders, in a file of the user's cache folder. It only saves time: one that is damaged, or that
// cannot be read or written, is no error.
class PipelineCache {
 public:
  explicit PipelineCache(const LogicalDevice& device);

  VkPipelineCache handle() const { return cache_.get(); }
  // Unless the file has all of it already.
  void save();

 private:
  const LogicalDevice& device_;
  std::filesystem::path path_;  // Empty for none.
  size_t saved_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
};

}  // namespace loadstone::vulkan
