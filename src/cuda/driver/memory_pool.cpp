#include "cuda/driver/memory_pool.h"

#include "base/arithmetic.h"
#include "base/format.h"
#include "gpu/launches.h"

namespace loadstone::cuda {
namespace {

// Enough for the results of most runs, and little to withhold from another library on the same GPU.
constexpr size_t kMostIdleBytes = size_t{256} << 20;

}  // namespace

std::shared_ptr<void> MemoryPool::take(size_t bytes) {
  const Block block = take_block(round_up(std::max<size_t>(bytes, 1), gpu::kBufferAlignment));
  return {pointer_from(block.address), [this, block](void*) { give_back(block); }};
}

MemoryPool::Block MemoryPool::take_block(size_t bytes) {
  context_.driver().origin().require_this_process();
  {
    const std::lock_guard lock(mutex_);
    const auto found = by_size_.lower_bound(bytes);
    if (found != by_size_.end() && found->first <= bytes + bytes / 4) {
      const Block block = *found->second;
      idle_.erase(found->second);
      by_size_.erase(found);
      idle_bytes_ -= block.bytes;
      return block;
    }
  }
  const Context::Scope scope(context_);
  Block block = {0, bytes};
  Result result = allocate(block);
  if (result == Result::OutOfMemory) {
    release_idle();
    result = allocate(block);
  }
  if (result != Result::Success) {
    context_.check(result, message("allocating {}{}", describe_bytes(static_cast<int64_t>(bytes)),
                                   kind_ == Kind::Pinned ? " of the host's pinned memory" : ""));
  }
  return block;
}

Result MemoryPool::allocate(Block& block) const {
  if (kind_ == Kind::Device) return context_.cu().cuMemAlloc_v2(&block.address, block.bytes);
  void* memory = nullptr;
  const Result result = context_.cu().cuMemHostAlloc(&memory, block.bytes, kPortableHostMemory);
  block.address = address_from(memory);
  return result;
}

void MemoryPool::give_back(Block block) noexcept try {
  if (!context_.driver().origin().may_destroy()) return;
  {
    std::list<Block> entry = {block};
    const std::lock_guard lock(mutex_);
    by_size_.emplace(block.bytes, entry.begin());
    // One that could never be kept must not push the others out.
    idle_.splice(block.bytes > kMostIdleBytes ? idle_.begin() : idle_.end(), entry);
    idle_bytes_ += block.bytes;
  }
  shrink_to(kMostIdleBytes);
} catch (const std::bad_alloc&) {
  return;  // The block is lost.
}

void MemoryPool::shrink_to(size_t most_bytes) noexcept {
  if (!context_.driver().origin().may_destroy()) return;
  std::list<Block> freed;
  for (const std::lock_guard lock(mutex_); idle_bytes_ > most_bytes;) {
    auto entry = by_size_.lower_bound(idle_.front().bytes);
    while (entry->second != idle_.begin()) ++entry;
    by_size_.erase(entry);
    idle_bytes_ -= idle_.front().bytes;
    freed.splice(freed.end(), idle_, idle_.begin());
  }
  if (freed.empty()) return;
  const Functions& cu = context_.cu();
  context_.release([&] {
    for (const Block& block : freed)
      kind_ == Kind::Device ? cu.cuMemFree_v2(block.address) : cu.cuMemFreeHost(pointer_from(block.address));
  });
}

}  // namespace loadstone::cuda
