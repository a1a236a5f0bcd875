#include "runtime/cpu/buffer_pool.h"

#include "base/allocator.h"
#include "base/block_size.h"
#include "base/memory_budget.h"

namespace loadstone::cpu {
namespace {

// Two generations of a large model's key-value cache, or the values between the stages of a speech model.
constexpr size_t kMostBlocks = 512;
// A generation loop holds one run's results during the next.
constexpr int kMostIdleRuns = 2;

// Gives a shared_ptr the start of a block for its counts, and holds the block for as long as those live.
template <class T>
struct InBlock {
  using value_type = T;

  std::shared_ptr<void> block;

  explicit InBlock(std::shared_ptr<void> memory) : block(std::move(memory)) {}
  template <class Other>
  explicit InBlock(const InBlock<Other>& other) : block(other.block) {}

  T* allocate(size_t /*count*/) const {
    static_assert(sizeof(T) <= kAlignment);
    return static_cast<T*>(block.get());
  }
  void deallocate(T* /*counts*/, size_t /*count*/) const {}
  template <class Other>
  bool operator==(const InBlock<Other>& other) const {
    return block == other.block;
  }
};

}  // namespace

Tensor BufferPool::make(ElementType type, Shape shape) {
  if (type == ElementType::String || memory_is_capped()) return {type, std::move(shape)};
  Tensor tensor(type, std::move(shape), {});
  const Block& block = block_for(tensor.byte_size());
  void* data = static_cast<std::byte*>(block.memory.get()) + kAlignment;
  // Dropping a copy orders this thread's writes after those of the thread that released the block.
  std::ignore = std::shared_ptr<void>(block.memory);
  tensor.storage().owner = std::shared_ptr<void>(data, LentBlock{block.bytes}, InBlock<std::byte>(block.memory));
  tensor.storage().buffer = data;
  return tensor;
}

const BufferPool::Block& BufferPool::block_for(size_t bytes) {
  size_t outgrown = blocks_.size();
  for (size_t tried = 0; tried < blocks_.size(); ++tried, ++next_) {
    if (next_ >= blocks_.size()) next_ = 0;
    Block& block = blocks_[next_];
    if (block.memory.use_count() > 1) continue;
    // The caller may keep a result for ever, so little of its block may go to waste.
    if (block.bytes >= bytes && block.bytes - bytes <= bytes / 4) {
      block.idle_runs = 0;
      return blocks_[next_++];
    }
    if (block.idle_runs > 0 && block.bytes < bytes && block.bytes >= bytes / 2) outgrown = next_;
  }

  // A value that has grown will likely grow again, as a key-value cache does.
  const size_t size = outgrown < blocks_.size() ? bytes + bytes / 8 : bytes;
  if (outgrown == kMostBlocks) outgrown = next_++ % kMostBlocks;
  const auto place = static_cast<ptrdiff_t>(outgrown);
  // The old block goes first, so that the two are never held together.
  if (outgrown < blocks_.size()) blocks_.erase(blocks_.begin() + place);
  return *blocks_.insert(blocks_.begin() + place, {allocate(size + kAlignment), size});
}

void BufferPool::end_run() {
  std::erase_if(blocks_, [](const Block& block) { return block.idle_runs >= kMostIdleRuns; });
  for (Block& block : blocks_) ++block.idle_runs;
}

}  // namespace loadstone::cpu
