#pragma once

#include <list>
#include <map>

#include "cuda/driver/context.h"

namespace loadstone::cuda {

// Keeps some blocks that were given back, since the driver takes long to allocate one, and waits for the whole device
// to free one. No work may still use a block that is given back. Safe to call from several threads.
class MemoryPool {
 public:
  enum class Kind { Device, Pinned };

  MemoryPool(const Context& context, Kind kind) : context_(context), kind_(kind) {}

  // It points to the block, which goes back with its last handle.
  std::shared_ptr<void> take(size_t bytes);
  void release_idle() noexcept { shrink_to(0); }

 private:
  struct Block {
    Address address = 0;
    size_t bytes = 0;
  };

  Block take_block(size_t bytes);
  Result allocate(Block& block) const;
  void give_back(Block block) noexcept;
  void shrink_to(size_t most_bytes) noexcept;

  const Context& context_;
  Kind kind_;
  std::mutex mutex_;
  std::list<Block> idle_;  // The oldest first.
  std::multimap<size_t, std::list<Block>::iterator> by_size_;
  size_t idle_bytes_ = 0;
};

}  // namespace loadstone::cuda
