#include "vulkan/recording.h"

#include <algorithm>

namespace loadstone::vulkan {
namespace {

// Windows resets a GPU that takes two seconds over one submission. These are half a second at 25 and at 200 billion
// multiply-adds a second, which is a tenth of the peak of an old GPU of each kind.
constexpr int64_t kIntegratedSubmissionCost = 12'500'000'000;
constexpr int64_t kDiscreteSubmissionCost = 100'000'000'000;
// The most workgroups of one dispatch that every device allows.
constexpr int64_t kMostGroups = 65535;

bool overlap(std::span<const Range> some, std::span<const Range> others) {
  return std::ranges::any_of(some, [&](const Range& a) {
    return std::ranges::any_of(others, [&](const Range& b) {
      return a.buffer == b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
    });
  });
}

Owned<VkDescriptorPool> descriptors_for(const LogicalDevice& device, const Script& script) {
  const auto sets = static_cast<uint32_t>(script.dispatches.size() + 1);
  uint32_t buffers = 1;
  for (const Dispatch& dispatch : script.dispatches) buffers += static_cast<uint32_t>(dispatch.bindings.size() - 1);
  const std::array<VkDescriptorPoolSize, 2> sizes = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, buffers}}};
  const VkDescriptorPoolCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               .maxSets = sets,
                                               .poolSizeCount = sizes.size(),
                                               .pPoolSizes = sizes.data()};
  return {device, device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool, settings, "binding buffers"};
}

}  // namespace

Recording::Recording(const LogicalDevice& device, const Script& script, FunctionRef<Range(const Memory&)> locate)
    : device_(device), descriptors_(descriptors_for(device, script)), commands_(device) {
  commands_.begin();
  std::vector<Range> ranges;
  for (const Dispatch& dispatch : script.dispatches) {
    ranges.clear();
    for (const Memory& memory : dispatch.bindings) ranges.push_back(locate(memory));
    wait_for_conflicts(std::span(ranges).subspan(1, dispatch.writes), std::span(ranges).subspan(1 + dispatch.writes));
    record(dispatch, bind(dispatch, ranges));
  }
  submissions_.push_back(commands_.end());
}

VkDescriptorSet Recording::bind(const Dispatch& dispatch, std::span<const Range> ranges) const {
  const VkDescriptorSetAllocateInfo settings = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                                .descriptorPool = descriptors_.get(),
                                                .descriptorSetCount = 1,
                                                .pSetLayouts = &dispatch.pipeline.set_layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(device_.vk().vkAllocateDescriptorSets(device_.handle(), &settings, &set), "binding buffers");
  std::vector<VkDescriptorBufferInfo> buffers(ranges.size());
  std::vector<VkWriteDescriptorSet> writes(ranges.size());
  for (uint32_t i = 0; i < ranges.size(); ++i) {
    buffers[i] = {ranges[i].buffer, ranges[i].offset, ranges[i].bytes};
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &buffers[i]};
  }
  device_.vk().vkUpdateDescriptorSets(device_.handle(), static_cast<uint32_t>(writes.size()), writes.data(), 0,
                                      nullptr);
  return set;
}

// Dispatches that share no memory run side by side, which fills a large GPU with small nodes.
void Recording::wait_for_conflicts(std::span<const Range> writes, std::span<const Range> reads) {
  constexpr size_t kMostPending = 64;
  if (pending_.writes.size() >= kMostPending || overlap(reads, pending_.writes) || overlap(writes, pending_.writes) ||
      overlap(writes, pending_.reads)) {
    commands_.shader_barrier();
    pending_.reads.clear();
    pending_.writes.clear();
  }
  pending_.reads.insert(pending_.reads.end(), reads.begin(), reads.end());
  pending_.writes.insert(pending_.writes.end(), writes.begin(), writes.end());
}

void Recording::record(const Dispatch& dispatch, VkDescriptorSet set) {
  const Functions& vk = device_.vk();
  const Pipeline& pipeline = dispatch.pipeline;
  const int64_t budget =
      device_.physical().info.kind == GpuInfo::Kind::Discrete ? kDiscreteSubmissionCost : kIntegratedSubmissionCost;
  const int64_t piece = std::clamp<int64_t>(budget / dispatch.group_cost, 1, kMostGroups);
  for (int64_t first = 0; first < dispatch.groups; first += piece) {
    const int64_t groups = std::min(piece, dispatch.groups - first);
    const bool is_full = spent_ > 0 && spent_ + groups * dispatch.group_cost > budget;
    if (is_full) {
      submissions_.push_back(commands_.end());
      commands_.begin();
      spent_ = 0;
    }
    // Pieces write different elements, but through one binding.
    if (is_full || first > 0) commands_.shader_barrier();
    spent_ += groups * dispatch.group_cost;
    const VkCommandBuffer commands = commands_.current();
    const auto first_group = static_cast<int32_t>(first);
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set, 0, nullptr);
    vk.vkCmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof first_group, &first_group);
    vk.vkCmdDispatch(commands, static_cast<uint32_t>(groups), 1, 1);
  }
}

}  // namespace loadstone::vulkan
