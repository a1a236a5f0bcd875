#pragma once

#include <map>

#include "gpu/launches.h"
#include "vulkan/driver/logical_device.h"

namespace loadstone::vulkan {

struct Pipeline {
  VkPipeline handle;
  VkPipelineLayout layout;
  VkDescriptorSetLayout set_layout;
};

// Compiles each variant of a shader at first need, once for all sessions on a device. Safe to call from several
// threads.
class Pipelines {
 public:
  explicit Pipelines(const LogicalDevice& device);

  Pipeline get(const gpu::Launch& launch);

 private:
  struct Module {
    Owned<VkShaderModule> code;
    Owned<VkDescriptorSetLayout> set_layout;
    Owned<VkPipelineLayout> layout;
    std::map<std::vector<int32_t>, Owned<VkPipeline>> variants;
  };

  // `buffers` does not count the parameters.
  Module make_module(std::string_view shader, size_t buffers) const;
  // The last of the constants is the launch's formats.
  Owned<VkPipeline> make_variant(const Module& module, std::span<const int32_t> constants) const;

  const LogicalDevice& device_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  std::map<std::string_view, Module> modules_;
};

}  // namespace loadstone::vulkan
