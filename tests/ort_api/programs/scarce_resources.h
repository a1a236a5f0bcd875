// Takes the place of glibc's malloc and pthread_create, to count blocks and to fail on demand. Include it once.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

namespace scarce {

inline constexpr int64_t kPlenty = INT64_MAX / 2;

// The allocation that finds this at 0 fails, and with `stays_out` each later one too.
inline std::atomic<int64_t> allocations_left = kPlenty;
inline std::atomic<bool> stays_out = false;
inline std::atomic<int64_t> live_blocks = 0;
inline std::atomic<int64_t> threads_left = kPlenty;

// The loader allocates each thread's local storage, keeps it for later threads, and aborts without it. Its blocks
// neither fail nor count.
inline uintptr_t loader_end = 0;
inline std::atomic<void*> loaders_blocks[256];

inline void find_loader() {
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void*) {
        for (int i = 0; module->dlpi_addr == getauxval(AT_BASE) && i < module->dlpi_phnum; ++i) {
          const ElfW(Phdr) & part = module->dlpi_phdr[i];
          if (part.p_type == PT_LOAD) loader_end = module->dlpi_addr + part.p_vaddr + part.p_memsz;
        }
        return 0;
      },
      nullptr);
}

inline bool swap_loaders_block(void* old, void* now) {
  for (std::atomic<void*>& slot : loaders_blocks) {
    void* expected = old;
    if (slot.load(std::memory_order_relaxed) == old && slot.compare_exchange_strong(expected, now)) return true;
  }
  return false;
}

template <class Allocate>
void* counted(const void* caller, const Allocate& allocate) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  if (address < loader_end && address >= getauxval(AT_BASE)) {
    void* block = allocate();
    if (!swap_loaders_block(nullptr, block)) ++live_blocks;
    return block;
  }
  if (const int64_t left = allocations_left--; left == 0 || (left < 0 && stays_out)) {
    errno = ENOMEM;
    return nullptr;
  }
  ++live_blocks;
  return allocate();
}

inline void forget(void* block) {
  if (block != nullptr && !swap_loaders_block(block, nullptr)) --live_blocks;
}

}  // namespace scarce

// NOLINTBEGIN(readability-identifier-naming): glibc's names.
#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t bytes) noexcept {
  return scarce::counted(__builtin_return_address(0), [&] { return __libc_malloc(bytes); });
}

void* calloc(size_t count, size_t bytes) noexcept {
  return scarce::counted(__builtin_return_address(0), [&] { return __libc_calloc(count, bytes); });
}

void* realloc(void* block, size_t bytes) noexcept {
  return scarce::counted(__builtin_return_address(0), [&] {
    scarce::forget(block);
    return __libc_realloc(block, bytes);
  });
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return scarce::counted(__builtin_return_address(0), [&] { return __libc_memalign(alignment, bytes); });
}

int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = aligned_alloc(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}

void free(void* block) noexcept {
  scarce::forget(block);
  __libc_free(block);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* settings, void* (*work)(void*), void* state) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return scarce::threads_left-- > 0 ? real(thread, settings, work, state) : EAGAIN;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
