#include "vulkan/driver/memory_pool.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace loadstone::vulkan {
namespace {

// Blocks grow with the pool, so that a small model takes little and a large one few.
constexpr size_t kSmallestBlock = size_t{8} << 20;
constexpr size_t kLargestSharedBlock = size_t{256} << 20;

}  // namespace

Range MemoryPool::take(size_t bytes) {
  device_.require_usable();
  if (bytes > device_.physical().largest_allocation) {
    fail(ErrorCode::ProviderFail, "{} are needed in one piece, but the limit of {} is {}.",
         describe_bytes(static_cast<int64_t>(bytes)), device_.physical().info.name,
         describe_bytes(static_cast<int64_t>(device_.physical().largest_allocation)));
  }
  bytes = round_up(std::max<size_t>(bytes, 1), kBufferAlignment);
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (Block& block : blocks_) {
    total += block.whole.bytes;
    size_t start = 0;
    for (auto next = block.taken.begin(); next != block.taken.end() && next->first - start < bytes; ++next)
      start = next->second;
    if (block.whole.bytes - start < bytes) continue;
    block.taken[start] = start + bytes;
    return block.whole.part(start, bytes);
  }

  std::erase_if(blocks_, [](const Block& block) { return block.taken.empty(); });
  const auto roomy = static_cast<size_t>(std::clamp<uint64_t>(total / 4, kSmallestBlock, kLargestSharedBlock));
  try {
    blocks_.push_back(make_block(std::max(bytes, round_up(roomy, kBufferAlignment)), bytes >= roomy));
  } catch (const Error&) {
    if (bytes >= roomy) throw;
    blocks_.push_back(make_block(bytes, true));
  }
  blocks_.back().taken[0] = bytes;
  return blocks_.back().whole.part(0, bytes);
}

void MemoryPool::give_back(const Range& range) noexcept {
  if (!device_.origin().may_destroy()) return;
  const std::lock_guard lock(mutex_);
  const auto own = std::ranges::find(blocks_, range.buffer, [](const Block& block) { return block.whole.buffer; });
  own->taken.erase(range.offset);
  if (!own->taken.empty()) return;
  // One empty block stays, for the values that each run makes anew.
  blocks_.remove_if([&](const Block& block) {
    return block.taken.empty() && (block.whole.buffer != range.buffer || block.whole.bytes > kLargestSharedBlock);
  });
}

MemoryPool::Block MemoryPool::make_block(size_t bytes, bool must) {
  const Functions& vk = device_.vk();
  const std::string doing = "allocating " + describe_bytes(static_cast<int64_t>(bytes));
  VkBufferCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = bytes,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (kind_ == Kind::Device) settings.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  Block block = {.buffer = {device_, vk.vkCreateBuffer, vk.vkDestroyBuffer, settings, doing}};
  block.whole = {block.buffer.get(), 0, bytes, nullptr, ++blocks_made_};

  VkMemoryRequirements needs;
  vk.vkGetBufferMemoryRequirements(device_.handle(), block.buffer.get(), &needs);
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  for (const uint32_t type : memory_types(needs, must)) {
    const VkMemoryAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type};
    result = vk.vkAllocateMemory(device_.handle(), &allocation, nullptr, &memory);
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) break;
  }
  check(result, doing);
  block.memory = {device_, memory, vk.vkFreeMemory};
  check(vk.vkBindBufferMemory(device_.handle(), block.buffer.get(), block.memory.get(), 0), doing);
  if (kind_ == Kind::Host) {
    void* mapped = nullptr;
    check(vk.vkMapMemory(device_.handle(), block.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), doing);
    block.whole.mapped = static_cast<std::byte*>(mapped);
  }
  return block;
}

// Vulkan lists the plainest and fastest types first. Beyond its budget, a heap is paged by the system, so another one
// comes before that. An integrated GPU may have only a small heap of its own, and reads the host's memory as fast.
std::vector<uint32_t> MemoryPool::memory_types(const VkMemoryRequirements& needs, bool must) const {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  // The others need features that are not enabled.
  constexpr VkMemoryPropertyFlags kOrdinary = kMappable | kLocal | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const PhysicalDevice& physical = device_.physical();
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                              .pNext = physical.has_budget ? &budget : nullptr};
  device_.vk().vkGetPhysicalDeviceMemoryProperties2(physical.handle, &memory);

  std::array wishes = {kLocal, physical.info.kind == GpuInfo::Kind::Discrete ? kLocal : 0};
  if (kind_ == Kind::Host) wishes = {kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable};
  std::vector<uint32_t> within, beyond;
  uint32_t untried = needs.memoryTypeBits;
  for (const VkMemoryPropertyFlags wanted : wishes) {
    for (uint32_t type = 0; type < memory.memoryProperties.memoryTypeCount; ++type) {
      const auto [flags, heap] = memory.memoryProperties.memoryTypes[type];
      if ((untried >> type & 1) == 0 || (flags & wanted) != wanted || (flags & ~kOrdinary) != 0 ||
          needs.size > memory.memoryProperties.memoryHeaps[heap].size)
        continue;
      untried &= ~(1U << type);
      const bool fits = !physical.has_budget || budget.heapUsage[heap] + needs.size <= budget.heapBudget[heap];
      (fits ? within : beyond).push_back(type);
    }
  }
  if (must) within.insert(within.end(), beyond.begin(), beyond.end());
  return within;
}

}  // namespace loadstone::vulkan
