// The toy's device memory: CUDA's, or else blocks whose addresses crash the host.
#pragma once

#include <dlfcn.h>

#include <cstring>

#include "settings.h"

namespace toy {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << (8 * sizeof(void*) - 2);

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  require(reinterpret_cast<int (*)(Arguments...)>(dlsym(kDriver, name))(arguments...) == 0, name);
}

template <class... Arguments>
void call_in_context(const char* name, Arguments... arguments) {
  void* context = nullptr;
  call_driver("cuInit", 0);
  call_driver("cuDevicePrimaryCtxRetain", &context, 0);
  call_driver("cuCtxSetCurrent", context);
  call_driver(name, arguments...);
  call_driver("cuStreamSynchronize", nullptr);
}

inline void* reachable(const void* address) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) & ~kDeviceBit);
}

inline void* allocate(size_t bytes) {
  if (!is("cuda")) return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(std::calloc(bytes + 1, 1)) | kDeviceBit);
  void* block = nullptr;
  call_in_context("cuMemAlloc_v2", &block, bytes + 1);
  return block;
}

inline void release(void* block) { is("cuda") ? call_in_context("cuMemFree_v2", block) : std::free(reachable(block)); }

// Each side may be the host's or the device's.
inline void move_bytes(void* to, const void* from, size_t bytes) {
  if (is("cuda")) return call_in_context("cuMemcpyAsync", to, from, bytes, nullptr);
  std::memcpy(reachable(to), reachable(from), bytes);
}

template <class Value>
bool is_on_device(const Value& value) {
  const bool is_said_to_be = value.GetTensorMemoryInfo().GetDeviceType() != OrtMemoryInfoDeviceType_CPU;
  const void* address = value.GetTensorRawData();
  require(is("cuda") || is_said_to_be == (reachable(address) != address), "a value is not where it is said to be");
  return is_said_to_be;
}

}  // namespace toy
