#include "base/allocator.h"

#include <cstdlib>
#include <limits>

#include "base/format.h"
#include "base/platform/memory.h"

namespace loadstone {

std::shared_ptr<void> allocate(size_t bytes) {
  // Aligning by hand keeps small requests on malloc's fast path, which the aligned allocators leave.
  size_t space = bytes + kAlignment;
  void* block = bytes < std::numeric_limits<size_t>::max() / 2 ? std::malloc(space) : nullptr;
  if (block == nullptr) fail(ErrorCode::Fail, "out of memory: {} bytes could not be allocated.", bytes);
  void* aligned = block;
  std::align(kAlignment, bytes, aligned, space);
  platform::prefer_large_pages(aligned, bytes);
  return {aligned, [block](void*) { std::free(block); }};
}

}  // namespace loadstone
