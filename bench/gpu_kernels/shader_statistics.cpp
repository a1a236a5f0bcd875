// Prints what a Vulkan driver says of a shader once it has compiled it:
//
//   shader_statistics FILE SUBGROUP_SIZE [ID VALUE]...
//
// The file is SPIR-V, as numbers between commas.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "gpu/shaders/interface.h"

namespace {

PFN_vkGetInstanceProcAddr find = nullptr;
VkInstance instance = nullptr;

#define CALL(name, ...) require(reinterpret_cast<PFN_##name>(find(instance, #name))(__VA_ARGS__), #name)

void require(VkResult result, const char* function) {
  if (result >= VK_SUCCESS) return;
  std::cerr << "error: " << function << " gave " << result << ".\n";
  std::exit(1);
}

VkDevice open_device() {
  find =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  if (find == nullptr) require(VK_ERROR_INITIALIZATION_FAILED, "dlopen");
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo start = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                      .pApplicationInfo = &application};
  CALL(vkCreateInstance, &start, nullptr, &instance);
  uint32_t count = 1;
  VkPhysicalDevice physical = nullptr;
  CALL(vkEnumeratePhysicalDevices, instance, &count, &physical);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  const char* const extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  const VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE};
  const VkDeviceCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = 1,
                                       .ppEnabledExtensionNames = &extension,
                                       .pEnabledFeatures = &features};
  VkDevice device = nullptr;
  CALL(vkCreateDevice, physical, &settings, nullptr, &device);
  return device;
}

VkPipelineLayout make_layout(VkDevice device) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i <= loadstone::gpu::shader::kMostBuffers; ++i)
    bindings.push_back(
        {i, i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_ALL});
  const VkDescriptorSetLayoutCreateInfo buffers = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                   .bindingCount = static_cast<uint32_t>(bindings.size()),
                                                   .pBindings = bindings.data()};
  VkDescriptorSetLayout set = VK_NULL_HANDLE;
  CALL(vkCreateDescriptorSetLayout, device, &buffers, nullptr, &set);
  const VkPushConstantRange range = {VK_SHADER_STAGE_ALL, 0, sizeof(int32_t)};
  const VkPipelineLayoutCreateInfo settings = {
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set, 1, &range};
  VkPipelineLayout layout = VK_NULL_HANDLE;
  CALL(vkCreatePipelineLayout, device, &settings, nullptr, &layout);
  return layout;
}

VkShaderModule read_module(VkDevice device, const std::string& path) {
  std::ifstream file(path);
  std::vector<uint32_t> words;
  for (uint32_t word = 0; file >> std::hex >> word; file.ignore()) words.push_back(word);
  const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = words.size() * sizeof(uint32_t),
                                         .pCode = words.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  CALL(vkCreateShaderModule, device, &code, nullptr, &module);
  return module;
}

}  // namespace

int main(int count, char** given) {
  const std::vector<std::string> arguments(given, given + count);
  if (count < 3) return 2;
  std::vector<VkSpecializationMapEntry> entries;
  std::vector<int32_t> values;
  for (size_t i = 3; i + 1 < arguments.size(); i += 2) {
    entries.push_back({static_cast<uint32_t>(std::stoul(arguments[i])),
                       static_cast<uint32_t>(values.size() * sizeof(int32_t)), sizeof(int32_t)});
    values.push_back(std::stoi(arguments[i + 1]));
  }
  const VkSpecializationInfo constants = {static_cast<uint32_t>(entries.size()), entries.data(),
                                          values.size() * sizeof(int32_t), values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(std::stoul(arguments[2]))};
  VkDevice device = open_device();
  const VkComputePipelineCreateInfo settings = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, &size, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                read_module(device, arguments[1]), "main", &constants},
      .layout = make_layout(device)};
  VkPipelineExecutableInfoKHR executable = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR};
  CALL(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &settings, nullptr, &executable.pipeline);

  uint32_t found = 64;
  std::vector<VkPipelineExecutableStatisticKHR> statistics(
      found, {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  CALL(vkGetPipelineExecutableStatisticsKHR, device, &executable, &found, statistics.data());
  for (uint32_t i = 0; i < found; ++i) std::cout << statistics[i].name << ' ' << statistics[i].value.u64 << '\n';
}
