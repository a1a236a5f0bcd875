// CUDA's memory, as ORT's clients name and allocate it.
#pragma once

#include "loadstone/device.h"
#include "ort_api/memory.h"

namespace loadstone::ort_api {

inline constexpr uint32_t kNvidia = 0x10DE;  // On the PCI bus.

// On the device, or pinned.
inline bool is_cuda_memory(const MemoryInfo& info) {
  return info.device_type == DeviceType::Gpu && info.vendor_id == kNvidia;
}

inline bool is_cuda(const Device* device) { return device != nullptr && device->type() == "cuda"; }

// The one allocator for a device's memory, or for its pinned memory. It is never destroyed.
class CudaAllocator : public Allocator {
 public:
  // Null if there is no such device.
  static CudaAllocator* find(const MemoryInfo& memory);
  // Null unless it is one of these.
  static CudaAllocator* from(Allocator& allocator);

  const MemoryInfo& memory() const { return memory_; }
  Tensor make_tensor(ElementType type, const Shape& shape) const;

 protected:
  CudaAllocator(std::shared_ptr<const Device> device, bool is_pinned);

  std::shared_ptr<const Device> device_;
  MemoryInfo memory_;
};

MemoryInfo cuda_memory_info(int64_t number, bool is_pinned);

// A tensor over the client's memory on a device. Throws unless that is CUDA's, and the address lies in it.
Tensor borrow_on_device(const MemoryInfo& memory, ElementType type, const Shape& shape, void* address);

}  // namespace loadstone::ort_api
