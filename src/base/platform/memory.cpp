#include "base/platform/memory.h"

#include <cstdlib>
#include <memory>

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace loadstone::platform {
namespace {

// Shrinks the range to whole pages, and returns whether any are left.
bool shrink_to_pages(void*& start, size_t& bytes, size_t page) {
  if (std::align(page, page, start, bytes) == nullptr) return false;
  bytes -= bytes % page;
  return true;
}

}  // namespace

#ifdef _WIN32
void* allocate_aligned(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }

void free_aligned(void* memory) { _aligned_free(memory); }
#else
void* allocate_aligned(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) { std::free(memory); }
#endif

void prefer_large_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  constexpr size_t kLargePage = size_t{2} << 20;
  constexpr int kAdviseHugePage = 14;  // MADV_HUGEPAGE, which the oldest headers that we build with lack.
  if (shrink_to_pages(start, bytes, kLargePage)) madvise(start, bytes, kAdviseHugePage);
#endif
}

void drop_mapped_pages(const void* start, size_t bytes) {
  void* first = const_cast<void*>(start);
#ifdef _WIN32
  // Unlocking pages that are not locked removes them from the working set.
  if (shrink_to_pages(first, bytes, 4096)) VirtualUnlock(first, bytes);
#else
  if (shrink_to_pages(first, bytes, static_cast<size_t>(sysconf(_SC_PAGESIZE)))) madvise(first, bytes, MADV_DONTNEED);
#endif
}

}  // namespace loadstone::platform
