#include "vulkan/driver/logical_device.h"

#include "base/format.h"

namespace loadstone::vulkan {

LogicalDevice::LogicalDevice(std::shared_ptr<const Instance> instance, PhysicalDevice physical)
    : instance_(std::move(instance)), physical_(std::move(physical)) {
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = physical_.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  FeatureChain features(physical_.capabilities.paths);
  features.enable_for(physical_);
  const VkDeviceCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .pNext = &features.head,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = static_cast<uint32_t>(features.extensions.size()),
                                       .ppEnabledExtensionNames = features.extensions.data()};
  check(vk().vkCreateDevice(physical_.handle, &settings, nullptr, &handle_), "opening " + physical_.info.name);
  vk().vkGetDeviceQueue(handle_, physical_.queue_family, 0, &queue_);
}

LogicalDevice::~LogicalDevice() {
  if (origin().may_destroy()) vk().vkDestroyDevice(handle_, nullptr);
}

void LogicalDevice::require_usable() const {
  origin().require_this_process();
  if (is_lost_) check(VK_ERROR_DEVICE_LOST, "doing earlier work");
}

void LogicalDevice::execute(std::span<const VkCommandBuffer> commands, VkFence fence) const {
  const auto check_for_loss = [&](VkResult result) {
    if (result == VK_ERROR_DEVICE_LOST) is_lost_ = true;
    check(result, "running commands");
  };
  const VkSubmitInfo submission = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                   .commandBufferCount = static_cast<uint32_t>(commands.size()),
                                   .pCommandBuffers = commands.data()};
  check_for_loss(vk().vkResetFences(handle_, 1, &fence));
  {
    const std::lock_guard lock(queue_mutex_);
    check_for_loss(vk().vkQueueSubmit(queue_, 1, &submission, fence));
  }
  const VkResult result = vk().vkWaitForFences(handle_, 1, &fence, VK_TRUE, UINT64_MAX);
  // The commands may still be running, so their memory must not be lent again.
  if (result < VK_SUCCESS) is_lost_ = true;
  check_for_loss(result);
}

}  // namespace loadstone::vulkan
