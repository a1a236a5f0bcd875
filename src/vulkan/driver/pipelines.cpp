#include "vulkan/driver/pipelines.h"

#include "gpu/shaders/interface.h"

namespace loadstone::vulkan {
namespace {

constexpr std::string_view kCompiling = "compiling a shader";
// The formats, and those of target.glsl.
constexpr size_t kCommonConstants = 7;

}  // namespace

Pipeline Pipelines::get(const gpu::Launch& launch) {
  const std::lock_guard lock(mutex_);
  const Spirv& spirv = spirv_of(launch.shader, launch.paths);
  if (!modules_.contains(&spirv)) modules_.emplace(&spirv, make_module(spirv, launch.bindings.size() - 1));
  Module& module = modules_.at(&spirv);
  const bool has_subgroups = (spirv.needs & gpu::kSubgroups) != 0;
  const std::vector<int32_t> key = constants_for(launch, has_subgroups);
  auto variant = module.variants.find(key);
  if (variant == module.variants.end()) {
    variant = module.variants.emplace(key, make_variant(module, key, has_subgroups)).first;
    has_new_ones_ = true;
  }
  return {variant->second.get(), module.layout.get(), module.set_layout.get()};
}

void Pipelines::save() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_new_ones_, false)) cache_.save();
}

std::vector<int32_t> Pipelines::constants_for(const gpu::Launch& launch, bool has_subgroups) const {
  const PhysicalDevice& physical = device_.physical();
  const MatrixShape& shape =
      launch.shader == "matrix_integer_product" ? physical.byte_matrices : physical.half_matrices;
  const std::array<int32_t, kCommonConstants> common = {
      launch.formats,
      physical.float_controls.keeps_denormals,
      (launch.paths & gpu::kHalfUnpacking) != 0,
      has_subgroups ? static_cast<int32_t>(physical.subgroup_size) : 1,
      shape.rows,
      shape.columns,
      shape.depth_bytes / 8};
  std::vector<int32_t> constants = launch.constants;
  constants.insert(constants.end(), common.begin(), common.end());
  return constants;
}

Pipelines::Module Pipelines::make_module(const Spirv& spirv, size_t buffers) const {
  const Functions& vk = device_.vk();
  const std::vector<uint32_t> words = with_float_controls(spirv.words, device_.physical().float_controls);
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

Owned<VkPipeline> Pipelines::make_variant(const Module& module, std::span<const int32_t> constants,
                                          bool has_subgroups) const {
  constexpr uint32_t kSize = sizeof(int32_t);
  const auto own = static_cast<uint32_t>(constants.size() - kCommonConstants);
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t i = 0; i < constants.size(); ++i)
    entries.push_back({i < own ? i : gpu::shader::kFormatsId + i - own, i * kSize, kSize});
  const VkSpecializationInfo specialization = {static_cast<uint32_t>(entries.size()), entries.data(),
                                               constants.size_bytes(), constants.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = device_.physical().subgroup_size};
  constexpr VkPipelineShaderStageCreateFlags kFull = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  const VkComputePipelineCreateInfo settings = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = has_subgroups && device_.physical().must_ask_for_size ? &size : nullptr,
                .flags = has_subgroups ? kFull : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.code.get(),
                .pName = "main",
                .pSpecializationInfo = &specialization},
      .layout = module.layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(device_.vk().vkCreateComputePipelines(device_.handle(), cache_.handle(), 1, &settings, nullptr, &pipeline),
        kCompiling);
  return {device_, pipeline, device_.vk().vkDestroyPipeline};
}

}  // namespace loadstone::vulkan
