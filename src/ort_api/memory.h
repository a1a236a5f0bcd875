// Allocators, and descriptions of where memory is. A client gets pointers to the host's, CUDA's and plug-ins'.
#pragma once

#include <array>

#include "ort_api/abi.h"

namespace loadstone::ort_api {

struct MemoryInfo {
  std::array<char, 64> name;
  AllocatorType allocator_type = AllocatorType::Device;
  MemoryType memory_type = MemoryType::Default;
  DeviceType device_type = DeviceType::Cpu;
  DeviceMemoryType device_memory_type = DeviceMemoryType::Default;
  int32_t device_id = 0;
  uint32_t vendor_id = 0;
};

inline constexpr MemoryInfo kHostMemory = {{"Cpu"}};

inline bool is_host_memory(const MemoryInfo& info) {
  return info.device_type == DeviceType::Cpu || info.device_memory_type == DeviceMemoryType::HostAccessible;
}

// Throws if the memory is another device's, whose pointers must not be read.
void require_host_memory(const MemoryInfo& info);

// It is never released, and serves every request for the host's memory.
Allocator& host_allocator();
// Serves requests for a GPU's memory that CUDA does not. It differs from the host's only in its address, and that of
// its MemoryInfo.
Allocator& device_stand_in_allocator();

// One of ours, which is never released, or that of the plug-in whose memory it is.
Allocator& allocator_for(const MemoryInfo& memory);

const MemoryInfo& memory_of(Allocator& allocator);

// For one byte or more. Throws if the allocator fails.
void* allocate_from(Allocator& allocator, size_t bytes);
// It also throws if the allocator is another device's.
void* allocate_on_host(Allocator& allocator, size_t bytes);

}  // namespace loadstone::ort_api
