#pragma once

#include <cstddef>
#include <memory>

namespace loadstone {

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

// The source of all tensors, packed weights and workspaces on the host. The memory is aligned and uninitialized.
// It counts against the thread's budget until it is released.
std::shared_ptr<void> allocate(size_t bytes);

}  // namespace loadstone
