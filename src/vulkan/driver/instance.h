// The way into Vulkan. Its loader is opened here and nowhere else, so the library does not import it.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/launches.h"
#include "gpu/origin.h"

// clang-format off
#define LOADSTONE_VULKAN_FUNCTIONS(X) \
  X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceMemoryProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties) \
  X(vkGetPhysicalDeviceFeatures2) X(vkEnumerateDeviceExtensionProperties) \
  X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue) X(vkQueueSubmit) \
  X(vkCreateFence) X(vkDestroyFence) X(vkResetFences) X(vkWaitForFences) \
  X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkBindBufferMemory) \
  X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) \
  X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreatePipelineCache) X(vkDestroyPipelineCache) \
  X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout) \
  X(vkCreateComputePipelines) X(vkDestroyPipeline) X(vkGetPipelineCacheData) \
  X(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) \
  X(vkCreateDescriptorPool) X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) \
  X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkResetCommandPool) X(vkAllocateCommandBuffers) \
  X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) \
  X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets) X(vkCmdPushConstants) X(vkCmdDispatch)
// clang-format on

namespace loadstone::vulkan {

// That of an extension may be null.
struct Functions {
#define LOADSTONE_DECLARE(name) PFN_##name name = nullptr;
  LOADSTONE_VULKAN_FUNCTIONS(LOADSTONE_DECLARE)
#undef LOADSTONE_DECLARE
};

using gpu::kBufferAlignment;
using gpu::Origin;

class Instance {
 public:
  // Throws ErrorCode::ProviderFail with the reason if there is no Vulkan 1.1.
  Instance();
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  const Functions& functions() const { return functions_; }
  const Origin& origin() const { return origin_; }
  std::vector<VkPhysicalDevice> devices() const;

 private:
  Functions functions_;
  VkInstance handle_ = nullptr;
  Origin origin_;
};

// What would bring a GPU's driver to this system.
std::string driver_advice();

// Throws unless the result is success. `doing` is like "creating a buffer".
void check(VkResult result, std::string_view doing);

}  // namespace loadstone::vulkan
