// Memory of the devices, pinned memory, and copies.
#include <cstdlib>
#include <cstring>

#include "simulator/simulator.h"

#ifndef _WIN32
#include <sys/mman.h>
#endif

namespace simulator {
namespace {

constexpr size_t kAlignment = 256;
// No processor of today can address this, so the host crashes if it reads a device's memory.
constexpr CUdeviceptr kFirstDeviceAddress = CUdeviceptr{0x0DE0} << 48;

size_t rounded(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

#ifdef _WIN32
std::shared_ptr<std::byte> guarded_bytes(size_t bytes) {
  return {static_cast<std::byte*>(_aligned_malloc(rounded(bytes, kAlignment), kAlignment)), _aligned_free};
}
#else
// A kernel that reads or writes past their end crashes.
std::shared_ptr<std::byte> guarded_bytes(size_t bytes) {
  constexpr size_t kGuard = size_t{64} << 10;
  const size_t inner = rounded(bytes, kGuard);
  void* mapped = mmap(nullptr, inner + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  std::byte* start = static_cast<std::byte*>(mapped) + kGuard;
  std::shared_ptr<std::byte> memory(start + inner - rounded(bytes, kAlignment),
                                    [=](std::byte*) { munmap(mapped, inner + 2 * kGuard); });
  require(mprotect(start, inner, PROT_READ | PROT_WRITE) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  return memory;
}
#endif

struct Allocation {
  CUdeviceptr address;
  size_t bytes;
  CUcontext context;
  std::shared_ptr<std::byte> memory;

  bool is_pinned() const { return address < kFirstDeviceAddress; }
};

struct Allocations {
  std::map<CUdeviceptr, Allocation> live;
  CUdeviceptr next = kFirstDeviceAddress;  // An address is never given out twice.
};

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

const Allocation* allocation_at(CUdeviceptr address) {
  const std::map<CUdeviceptr, Allocation>& live = lasting<Allocations>().live;
  const auto after = live.upper_bound(address);
  if (after == live.begin()) return nullptr;
  const Allocation& found = std::prev(after)->second;
  return address < found.address + found.bytes ? &found : nullptr;
}

const Allocation& allocate(size_t bytes, bool is_pinned) {
  CUctx_st& context = current_context();
  require(bytes > 0);
  require(is_pinned || bytes <= context.total_bytes - context.used_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  auto& all = lasting<Allocations>();
  const std::shared_ptr<std::byte> memory = guarded_bytes(bytes);
  std::memset(memory.get(), 0xFF, bytes);
  const CUdeviceptr address = is_pinned ? address_of(memory.get()) : all.next;
  if (!is_pinned) {
    all.next += rounded(bytes, kAlignment) + kAlignment;
    context.used_bytes += bytes;
  }
  return all.live[address] = {address, bytes, &context, memory};
}

// The driver waits for the device first.
void release(CUdeviceptr address, bool is_pinned) {
  const Allocation* found = allocation_at(address);
  require(found != nullptr && found->address == address && found->is_pinned() == is_pinned);
  finish_all(*found->context);
  if (!is_pinned) found->context->used_bytes -= found->bytes;
  lasting<Allocations>().live.erase(address);
}

std::byte* memory_for_copy(CUdeviceptr address, size_t bytes) {
  const Allocation* found = allocation_at(address);
  if (found == nullptr) {
    require(address != 0 && address < kFirstDeviceAddress);
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  require(bytes <= found->address + found->bytes - address);
  return found->memory.get() + (address - found->address);
}

// Even memory that is not pinned is read and written only when the stream comes that far.
CUresult copy(const char* name, CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream, bool waits) {
  return enter(name, Needs::Context, [&] {
    if (bytes == 0) return;
    std::byte* to = memory_for_copy(target, bytes);
    const std::byte* from = memory_for_copy(source, bytes);
    require(target >= source + bytes || source >= target + bytes);
    const Point end = enqueue(queue_of(stream), [=] { std::memcpy(to, from, bytes); });
    if (waits) end.finish();
  });
}

}  // namespace

std::byte* memory_for_kernel(CUdeviceptr address, const CUctx_st& context) {
  const Allocation* found = allocation_at(address);
  if (found == nullptr || (!found->is_pinned() && found->context != &context)) return nullptr;
  return found->memory.get() + (address - found->address);
}

}  // namespace simulator

using namespace simulator;

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return enter(__func__, Needs::Context, [&] { *address = allocate(bytes, false).address; });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return enter(__func__, Needs::Context, [&] { release(address, false); });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return enter(__func__, Needs::Context, [&] {
    require(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
    *memory = allocate(bytes, true).memory.get();
  });
}

CUresult cuMemFreeHost(void* memory) {
  return enter(__func__, Needs::Context, [&] { release(address_of(memory), true); });
}

CUresult cuMemGetInfo_v2(size_t* unused, size_t* total) {
  return enter(__func__, Needs::Context, [&] {
    *total = current_context().total_bytes;
    *unused = *total - current_context().used_bytes;
  });
}

// For an address that it does not know, each answer is 0.
CUresult cuPointerGetAttributes(unsigned number, CUpointer_attribute* attributes, void** answers, CUdeviceptr address) {
  return enter(__func__, Needs::Start, [&] {
    const Allocation* found = allocation_at(address);
    for (unsigned i = 0; i < number; ++i) {
      const auto answer = [&]<class T>(T value) { *static_cast<T*>(answers[i]) = found != nullptr ? value : T(); };
      const Allocation& known = found != nullptr ? *found : Allocation{};
      switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
          answer(unsigned{known.is_pinned() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
          break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer(0U); break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer(found != nullptr ? known.context->ordinal : 0); break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: answer(known.address); break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: answer(known.bytes); break;
        default: require(false);
      }
    }
  });
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy(__func__, target, source, bytes, stream, false);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  return copy(__func__, target, address_of(source), bytes, stream, false);
}

CUresult cuMemcpyDtoHAsync_v2(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy(__func__, address_of(target), source, bytes, stream, false);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr target, const void* source, size_t bytes) {
  return copy(__func__, target, address_of(source), bytes, nullptr, true);
}

CUresult cuMemcpyDtoH_v2(void* target, CUdeviceptr source, size_t bytes) {
  return copy(__func__, address_of(target), source, bytes, nullptr, true);
}
