#pragma once

#include <list>
#include <map>

#include "vulkan/driver/logical_device.h"

namespace loadstone::vulkan {

// A part of a buffer.
struct Range {
  VkBuffer buffer = VK_NULL_HANDLE;
  size_t offset = 0;
  size_t bytes = 0;
  std::byte* mapped = nullptr;  // Only in the host's memory.
  uint64_t serial = 0;          // Of the buffer, since a later one may get the same handle.

  Range part(size_t start, size_t size) const {
    return {buffer, offset + start, size, mapped != nullptr ? mapped + start : nullptr, serial};
  }
  bool operator==(const Range&) const = default;
};

// Cuts ranges from large blocks, since a device may allow only 4,096 allocations. Safe to call from several threads.
class MemoryPool {
 public:
  enum class Kind { Device, Host };

  MemoryPool(const LogicalDevice& device, Kind kind) : device_(device), kind_(kind) {}

  // Rounds the size up to a multiple of kBufferAlignment, and to at least that.
  Range take(size_t bytes);
  void give_back(const Range& range) noexcept;

 private:
  struct Block {
    Owned<VkDeviceMemory> memory;
    Owned<VkBuffer> buffer;
    Range whole;
    std::map<size_t, size_t> taken;  // The end of each range, by its offset.
  };

  // Unless it `must` be had, the block stays within the system's budget for this process.
  Block make_block(size_t bytes, bool must);
  // Those to try, in order.
  std::vector<uint32_t> memory_types(const VkMemoryRequirements& needs, bool must) const;

  const LogicalDevice& device_;
  Kind kind_;
  std::mutex mutex_;
  std::list<Block> blocks_;
  uint64_t blocks_made_ = 0;
};

}  // namespace loadstone::vulkan
