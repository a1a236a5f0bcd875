#include "base/allocator.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>

#include "base/block_size.h"
#include "base/format.h"
#include "base/memory_budget.h"
#include "base/platform/memory.h"
#include "loadstone/inspect.h"

namespace loadstone {
namespace {

constinit struct {
  std::atomic<int64_t> in_use = 0, peak = 0, allocations = 0, largest = 0;
} counters;

void raise_to(std::atomic<int64_t>& most, int64_t value) {
  int64_t seen = most.load(std::memory_order_relaxed);
  while (seen < value && !most.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

struct BlockRelease {
  void* block;
  size_t bytes;
  MemoryCharge charge;

  void operator()(void* /*aligned*/) const {
    counters.in_use.fetch_sub(static_cast<int64_t>(bytes), std::memory_order_relaxed);
    std::free(block);
  }
};

}  // namespace

MemoryStatistics memory_statistics() {
  return {counters.in_use, counters.peak, counters.allocations, counters.largest};
}

std::shared_ptr<void> allocate(size_t bytes) {
  constexpr size_t kLargest = std::numeric_limits<size_t>::max() / 2;
  MemoryCharge charge(std::min(bytes, kLargest));
  // Aligning by hand keeps small requests on malloc's fast path, which the aligned allocators leave.
  size_t space = bytes + kAlignment;
  void* block = bytes < kLargest ? std::malloc(space) : nullptr;
  if (block == nullptr) fail(ErrorCode::Fail, "out of memory: {} bytes could not be allocated.", bytes);
  void* aligned = block;
  std::align(kAlignment, bytes, aligned, space);
  platform::prefer_large_pages(aligned, bytes);
  const auto size = static_cast<int64_t>(bytes);
  counters.allocations.fetch_add(1, std::memory_order_relaxed);
  raise_to(counters.peak, counters.in_use.fetch_add(size, std::memory_order_relaxed) + size);
  raise_to(counters.largest, size);
  return {aligned, BlockRelease{block, bytes, std::move(charge)}};
}

size_t block_size_of(const std::shared_ptr<void>& owner) {
  if (const auto* lent = std::get_deleter<LentBlock>(owner)) return lent->bytes;
  const auto* release = std::get_deleter<BlockRelease>(owner);
  return release != nullptr ? release->bytes : SIZE_MAX;
}

}  // namespace loadstone
