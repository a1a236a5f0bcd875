#include "vulkan/driver/pipelines.h"

#include "gpu/shaders/interface.h"
#include "vulkan/driver/spirv.h"

namespace loadstone::vulkan {
namespace {

constexpr std::string_view kCompiling = "compiling a shader";

}  // namespace

Pipelines::Pipelines(const LogicalDevice& device)
    : device_(device),
      cache_(device, device.vk().vkCreatePipelineCache, device.vk().vkDestroyPipelineCache,
             VkPipelineCacheCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO}, kCompiling) {}

Pipeline Pipelines::get(const gpu::Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (!modules_.contains(launch.shader))
    modules_.emplace(launch.shader, make_module(launch.shader, launch.bindings.size() - 1));
  Module& module = modules_.at(launch.shader);
  std::vector<int32_t> key = launch.constants;
  key.push_back(launch.formats);
  auto variant = module.variants.find(key);
  if (variant == module.variants.end()) variant = module.variants.emplace(key, make_variant(module, key)).first;
  return {variant->second.get(), module.layout.get(), module.set_layout.get()};
}

Pipelines::Module Pipelines::make_module(std::string_view shader, size_t buffers) const {
  const Functions& vk = device_.vk();
  const std::vector<uint32_t> words = with_float_controls(spirv_of(shader), device_.physical().float_controls);
  const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = std::span(words).size_bytes(),
                                         .pCode = words.data()};
  Module module = {{device_, vk.vkCreateShaderModule, vk.vkDestroyShaderModule, code, kCompiling}};

  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i <= buffers; ++i) {
    bindings.push_back({i, i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                        VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                               .bindingCount = static_cast<uint32_t>(bindings.size()),
                                               .pBindings = bindings.data()};
  module.set_layout = {device_, vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout, set, kCompiling};

  const VkPushConstantRange first_group = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(int32_t)};
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &module.set_layout.get(),
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &first_group};
  module.layout = {device_, vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout, layout, kCompiling};
  return module;
}

Owned<VkPipeline> Pipelines::make_variant(const Module& module, std::span<const int32_t> constants) const {
  constexpr uint32_t kSize = sizeof(int32_t);
  std::vector<int32_t> values(constants.begin(), constants.end());
  values.push_back(device_.physical().float_controls.keeps_denormals);
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t i = 0; i < values.size(); ++i) entries.push_back({i, i * kSize, kSize});
  entries[entries.size() - 2].constantID = gpu::shader::kFormatsId;
  entries.back().constantID = gpu::shader::kKeepsDenormalsId;
  const VkSpecializationInfo specialization = {static_cast<uint32_t>(entries.size()), entries.data(),
                                               std::span(values).size_bytes(), values.data()};
  const VkComputePipelineCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                                .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                          .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                          .module = module.code.get(),
                                                          .pName = "main",
                                                          .pSpecializationInfo = &specialization},
                                                .layout = module.layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(device_.vk().vkCreateComputePipelines(device_.handle(), cache_.get(), 1, &settings, nullptr, &pipeline),
        kCompiling);
  return {device_, pipeline, device_.vk().vkDestroyPipeline};
}

}  // namespace loadstone::vulkan
