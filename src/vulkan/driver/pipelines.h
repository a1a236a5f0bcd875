#pragma once

#include <map>

#include "gpu/launches.h"
#include "vulkan/driver/pipeline_cache.h"
#include "vulkan/driver/spirv.h"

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
  explicit Pipelines(const LogicalDevice& device) : device_(device), cache_(device) {}

  Pipeline get(const gpu::Launch& launch);
  // Keeps any new ones on the disk, for later processes.
  void save();

 private:
  struct Module {
    Owned<VkShaderModule> code;
    Owned<VkDescriptorSetLayout> set_layout;
    Owned<VkPipelineLayout> layout;
    std::map<std::vector<int32_t>, Owned<VkPipeline>> variants;
  };

  // `buffers` does not count the parameters.
  Module make_module(const Spirv& spirv, size_t buffers) const;
  // The launch's own, and then those from kFormatsId on.
  std::vector<int32_t> constants_for(const gpu::Launch& launch, bool has_subgroups) const;
  Owned<VkPipeline> make_variant(const Module& module, std::span<const int32_t> constants, bool has_subgroups) const;

  const LogicalDevice& device_;
  PipelineCache cache_;
  bool has_new_ones_ = false;
  std::mutex mutex_;
  std::map<const Spirv*, Module> modules_;
};

}  // namespace loadstone::vulkan
