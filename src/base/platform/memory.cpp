#include "base/platform/memory.h"

#include <cstdlib>
#include <memory>

#include "base/platform/files.h"

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>
// This one needs windows.h first.
#include <psapi.h>
#else
#include <sys/mman.h>
#include <sys/resource.h>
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

int64_t peak_resident_bytes() {
#if defined(_WIN32)
  PROCESS_MEMORY_COUNTERS counters = {};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<int64_t>(counters.PeakWorkingSetSize);
#elif defined(__linux__)
  // getrusage would count what the parent had when it forked.
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = read_system_file("/proc/self/status");
  const size_t at = status.find(kField);
  return at != status.npos ? 1024 * std::strtoll(&status[at + kField.size()], nullptr, 10) : 0;
#else
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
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
