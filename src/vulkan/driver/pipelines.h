#pragma once

#include <map>

#include "vulkan/driver/logical_device.h"
#include "vulkan/shaders/shader_code.h"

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

  // `constants` are the shader's specialization constants, in order. `buffers` does not count the parameters.
  Pipeline get(Shader shader, std::span<const int32_t> constants, size_t buffers);

 private:
  struct Module {
    Owned<VkShaderModule> code;
    Owned<VkDescriptorSetLayout> set_layout;
    Owned<VkPipelineLayout> layout;
    std::map<std::vector<int32_t>, Owned<VkPipeline>> variants;
  };

  Module make_module(Shader shader, size_t buffers) const;
  Owned<VkPipeline> make_variant(const Module& module, std::span<const int32_t> constants) const;

  const LogicalDevice& device_;
  Owned<VkPipelineCache> cache_;
  std::mutex mutex_;
  std::map<Shader, Module> modules_;
};

}  // namespace loadstone::vulkan
