#include "vulkan/recording.h"

#include <algorithm>

#include "gpu/waves.h"

namespace loadstone::vulkan {
namespace {

// Windows resets a GPU that takes two seconds over one submission. These are half a second at 25 and at 200 billion
// multiply-adds a second, which is a tenth of the peak of an old GPU of each kind.
constexpr int64_t kIntegratedSubmissionCost = 12'500'000'000;
constexpr int64_t kDiscreteSubmissionCost = 100'000'000'000;
// The most workgroups of one dispatch that every device allows.
constexpr int64_t kMostGroups = 65535;

Owned<VkDescriptorPool> descriptors_for(const LogicalDevice& device, std::span<const gpu::Launch> launches) {
  const auto sets = static_cast<uint32_t>(launches.size() + 1);
  uint32_t buffers = 1;
  for (const gpu::Launch& launch : launches) buffers += static_cast<uint32_t>(launch.bindings.size() - 1);
  const std::array<VkDescriptorPoolSize, 2> sizes = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, buffers}}};
  const VkDescriptorPoolCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               .maxSets = sets,
                                               .poolSizeCount = sizes.size(),
                                               .pPoolSizes = sizes.data()};
  return {device, device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool, settings, "binding buffers"};
}

}  // namespace

Recording::Recording(const LogicalDevice& device, Pipelines& pipelines, std::span<const gpu::Launch> launches,
                     FunctionRef<gpu::Span(const gpu::Memory&)> locate)
    : device_(device),
      budget_(device.physical().info.kind == GpuInfo::Kind::Discrete ? kDiscreteSubmissionCost
                                                                     : kIntegratedSubmissionCost),
      descriptors_(descriptors_for(device, launches)),
      commands_(device),
      uploads_(device),
      downloads_(device),
      done_(make_fence(device)) {
  commands_.begin();
  const std::vector<bool> starts = gpu::find_wave_starts(launches, locate);
  std::vector<Range> ranges;
  for (const gpu::Launch& launch : launches) {
    ranges.clear();
    for (const gpu::Memory& memory : launch.bindings) ranges.push_back(range_of(locate(memory)));
    if (starts[static_cast<size_t>(&launch - launches.data())]) commands_.shader_barrier();
    const Pipeline pipeline = pipelines.get(launch);
    record(launch, pipeline, bind(pipeline, ranges));
  }
  pieces_.back().commands = commands_.end();
  pipelines.save();
}

// Pieces share a submission as far as their costs for this run allow. It waits, since no stream here has work left.
int64_t Recording::run(std::span<const gpu::Copy> uploads, std::span<const gpu::Copy> downloads, double used_share,
                       const Threads& threads, Stream* /*stream*/) {
  for (const gpu::Copy& copy : uploads) copy.stage(0, copy.source.bytes);
  std::vector<VkCommandBuffer> together = {uploads_.commands_for(uploads)};
  const VkCommandBuffer last = downloads_.commands_for(downloads);
  int64_t submissions = 0;
  int64_t spent = 0;
  const auto submit = [&] {
    threads.throw_if_cancelled();
    device_.execute(together, done_.get());
    together.clear();
    spent = 0;
    ++submissions;
  };
  for (const Piece& piece : pieces_) {
    const int64_t cost =
        piece.fixed_cost + static_cast<int64_t>(used_share * static_cast<double>(piece.full_cache_cost));
    if (spent > 0 && spent + cost > budget_) submit();
    together.push_back(piece.commands);
    spent += cost;
  }
  together.push_back(last);
  submit();
  return submissions;
}

VkCommandBuffer Recording::Transfer::commands_for(std::span<const gpu::Copy> copies) {
  std::vector<std::pair<Range, Range>> ranges;
  ranges.reserve(copies.size());
  for (const gpu::Copy& copy : copies) ranges.emplace_back(range_of(copy.source), range_of(copy.target));
  if (recorded_ != nullptr && ranges == copies_) return recorded_;
  recorded_ = nullptr;
  copies_ = std::move(ranges);
  commands_.reset();
  commands_.begin();
  commands_.barrier();
  for (const auto& [source, target] : copies_) commands_.copy(source, target, source.bytes);
  commands_.barrier();
  return recorded_ = commands_.end();
}

VkDescriptorSet Recording::bind(const Pipeline& pipeline, std::span<const Range> ranges) const {
  const VkDescriptorSetAllocateInfo settings = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                                .descriptorPool = descriptors_.get(),
                                                .descriptorSetCount = 1,
                                                .pSetLayouts = &pipeline.set_layout};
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

void Recording::record(const gpu::Launch& launch, const Pipeline& pipeline, VkDescriptorSet set) {
  const Functions& vk = device_.vk();
  const int64_t most = std::clamp<int64_t>(budget_ / launch.group_cost, 1, kMostGroups);
  for (int64_t first = 0; first < launch.groups; first += most) {
    const int64_t groups = std::min(most, launch.groups - first);
    const int64_t spent = pieces_.back().fixed_cost + pieces_.back().full_cache_cost;
    const bool is_full = spent > 0 && spent + groups * launch.group_cost > budget_;
    if (is_full) {
      pieces_.back().commands = commands_.end();
      pieces_.emplace_back();
      commands_.begin();
    }
    // The dispatches of one launch write different elements, but through one binding.
    if (is_full || first > 0) commands_.shader_barrier();
    (launch.follows_length ? pieces_.back().full_cache_cost : pieces_.back().fixed_cost) += groups * launch.group_cost;
    const VkCommandBuffer commands = commands_.current();
    const auto first_group = static_cast<int32_t>(first);
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set, 0, nullptr);
    vk.vkCmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof first_group, &first_group);
    vk.vkCmdDispatch(commands, static_cast<uint32_t>(groups), 1, 1);
  }
}

}  // namespace loadstone::vulkan
