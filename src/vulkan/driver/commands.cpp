#include "vulkan/driver/commands.h"

namespace loadstone::vulkan {
namespace {

constexpr std::string_view kRecording = "recording commands";
constexpr VkAccessFlags kShaderAccess = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;

}  // namespace

Commands::Commands(const LogicalDevice& device)
    : device_(device),
      pool_(device, device.vk().vkCreateCommandPool, device.vk().vkDestroyCommandPool,
            VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = device.physical().queue_family},
            kRecording) {}

void Commands::reset() {
  used_ = 0;
  check(device_.vk().vkResetCommandPool(device_.handle(), pool_.get(), 0), kRecording);
}

void Commands::begin() {
  if (used_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo settings = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
    VkCommandBuffer buffer = nullptr;
    check(device_.vk().vkAllocateCommandBuffers(device_.handle(), &settings, &buffer), kRecording);
    buffers_.push_back(buffer);
  }
  const VkCommandBufferBeginInfo settings = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(device_.vk().vkBeginCommandBuffer(buffers_[used_++], &settings), kRecording);
}

VkCommandBuffer Commands::end() {
  check(device_.vk().vkEndCommandBuffer(current()), kRecording);
  return current();
}

void Commands::barrier() const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                  .dstAccessMask = kShaderAccess | VK_ACCESS_UNIFORM_READ_BIT |
                                                   VK_ACCESS_HOST_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                                                   VK_ACCESS_TRANSFER_WRITE_BIT};
  device_.vk().vkCmdPipelineBarrier(current(), kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, nullptr,
                                    0, nullptr);
}

void Commands::shader_barrier() const {
  const VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                  .dstAccessMask = kShaderAccess};
  device_.vk().vkCmdPipelineBarrier(current(), VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Commands::copy(const Range& source, const Range& target, size_t bytes) const {
  const VkBufferCopy region = {source.offset, target.offset, bytes};
  if (bytes > 0) device_.vk().vkCmdCopyBuffer(current(), source.buffer, target.buffer, 1, &region);
}

Owned<VkFence> make_fence(const LogicalDevice& device) {
  return {device, device.vk().vkCreateFence, device.vk().vkDestroyFence,
          VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "creating a fence"};
}

}  // namespace loadstone::vulkan
