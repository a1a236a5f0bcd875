// For LD_PRELOAD: counts the calls of malloc that come from one range of code.
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace {

std::atomic<uintptr_t> first, last, calls;

}  // namespace

extern "C" {

void* __libc_malloc(size_t bytes);  // NOLINT(readability-identifier-naming): glibc's name.

[[gnu::visibility("default")]] void* malloc(size_t bytes) noexcept {
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (caller >= first && caller < last) ++calls;
  return __libc_malloc(bytes);
}

// Returns the count since the last call.
[[gnu::visibility("default")]] size_t count_calls_from(uintptr_t start, uintptr_t end) {
  first = start;
  last = end;
  return calls.exchange(0);
}
}
