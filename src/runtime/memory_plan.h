// Places buffers in one block of memory, so that those whose lifetimes overlap do not. It knows no device.
#pragma once

#include <cstddef>
#include <span>

namespace loadstone {

struct BufferLifetime {
  int first_step;
  int last_step;
  size_t bytes;
  size_t offset = 0;
  int id = 0;  // The caller's own.
};

// Sets each offset to a multiple of `alignment`, and returns the size of the block. May reorder the buffers.
// With `boundary`, which no buffer may exceed, none lies across a multiple of that.
size_t plan_memory(std::span<BufferLifetime> buffers, size_t alignment, size_t boundary = 0);

}  // namespace loadstone
