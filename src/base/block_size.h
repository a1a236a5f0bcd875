// How much memory a tensor's owner keeps alive, which for a view may be far more than its own bytes.
#pragma once

#include <cstddef>
#include <memory>

namespace loadstone {

// The deleter of an owner whose memory something else releases.
struct LentBlock {
  size_t bytes;

  void operator()(void* /*memory*/) const {}
};

// For the owners that allocate() makes and those with a LentBlock. It is SIZE_MAX for any other.
size_t block_size_of(const std::shared_ptr<void>& owner);

}  // namespace loadstone
