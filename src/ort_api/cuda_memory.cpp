#include "ort_api/cuda_memory.h"

#include <mutex>
#include <unordered_map>

#include "base/strings.h"
#include "ort_api/key_values.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// It keeps each block as a tensor until the client frees it.
class BlockAllocator final : public CudaAllocator {
 public:
  BlockAllocator(std::shared_ptr<const Device> device, bool is_pinned) : CudaAllocator(std::move(device), is_pinned) {
    static_cast<Allocator&>(*this) = {kApiVersion, take,       give_back,      info_of,
                                      take,        statistics, take_on_stream, give_up_nothing};
  }

  static const MemoryInfo* LOADSTONE_SYSTEM_CALL info_of(const Allocator* self) noexcept {
    return &static_cast<const BlockAllocator*>(self)->memory_;
  }

 private:
  static void* LOADSTONE_SYSTEM_CALL take(Allocator* allocator, size_t bytes) noexcept try {
    if (bytes == 0 || !std::in_range<int64_t>(bytes)) return nullptr;
    auto& self = static_cast<BlockAllocator&>(*allocator);
    Tensor block = self.make_tensor(ElementType::Uint8, {static_cast<int64_t>(bytes)});
    void* address = block.storage().device != nullptr ? self.device_->address_of(block) : block.data();
    const std::lock_guard lock(self.mutex_);
    self.blocks_[address] = std::move(block);
    self.in_use_ += bytes;
    self.peak_ = std::max(self.peak_, self.in_use_);
    ++self.count_;
    return address;
  } catch (...) {
    return nullptr;
  }

  // The client's own work may still use the block, and the pool may lend it to another stream. cudaFree waits too.
  static void LOADSTONE_SYSTEM_CALL give_back(Allocator* allocator, void* address) noexcept try {
    auto& self = static_cast<BlockAllocator&>(*allocator);
    Tensor block;
    {
      const std::lock_guard lock(self.mutex_);
      auto entry = self.blocks_.extract(address);
      if (!entry) return;
      block = std::move(entry.mapped());
      self.in_use_ -= block.byte_size();
    }
    self.device_->synchronize();
  } catch (...) {
    return;  // The device is lost, or the process is ending.
  }

  static Status* LOADSTONE_SYSTEM_CALL statistics(const Allocator* allocator, KeyValuePairs** pairs) noexcept try {
    const auto& self = static_cast<const BlockAllocator&>(*allocator);
    detail::non_null(pairs, Slot::AllocatorGetStats, 1);
    const std::lock_guard lock(self.mutex_);
    *pairs = new KeyValuePairs({{"InUse", std::to_string(self.in_use_)},
                                {"MaxInUse", std::to_string(self.peak_)},
                                {"NumAllocs", std::to_string(self.count_)}});
    return nullptr;
  } catch (...) {
    return status_of_exception();
  }

  static void* LOADSTONE_SYSTEM_CALL take_on_stream(Allocator* self, size_t bytes, void*) noexcept {
    return take(self, bytes);
  }

  static Status* LOADSTONE_SYSTEM_CALL give_up_nothing(Allocator*) noexcept { return nullptr; }

  mutable std::mutex mutex_;
  std::unordered_map<void*, Tensor> blocks_;
  size_t in_use_ = 0;
  size_t peak_ = 0;
  size_t count_ = 0;
};

CudaAllocator& allocator_on(int64_t number, bool is_pinned) {
  struct Allocators {
    std::mutex mutex;
    std::map<std::pair<int64_t, bool>, BlockAllocator> all;
  };
  static auto* const allocators = new Allocators;
  const std::shared_ptr<const Device> device = open_cuda_device(number);
  const std::lock_guard lock(allocators->mutex);
  return allocators->all.try_emplace({number, is_pinned}, device, is_pinned).first->second;
}

}  // namespace

CudaAllocator::CudaAllocator(std::shared_ptr<const Device> device, bool is_pinned)
    : Allocator(), device_(std::move(device)), memory_(cuda_memory_info(device_->number(), is_pinned)) {}

CudaAllocator* CudaAllocator::find(const MemoryInfo& memory) {
  try {
    return is_cuda_memory(memory) ? &allocator_on(memory.device_id, is_host_memory(memory)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

CudaAllocator* CudaAllocator::from(Allocator& allocator) {
  return allocator.info == BlockAllocator::info_of ? static_cast<CudaAllocator*>(&allocator) : nullptr;
}

Tensor CudaAllocator::make_tensor(ElementType type, const Shape& shape) const {
  return is_host_memory(memory_) ? device_->allocate_pinned(type, shape) : device_->allocate(type, shape);
}

MemoryInfo cuda_memory_info(int64_t number, bool is_pinned) {
  MemoryInfo info = {{"Cuda"}};
  if (is_pinned) info = {{"CudaPinned"}, {}, MemoryType::CpuOutput, {}, DeviceMemoryType::HostAccessible};
  info.device_type = DeviceType::Gpu;
  info.device_id = static_cast<int32_t>(number);
  info.vendor_id = kNvidia;
  return info;
}

Tensor borrow_on_device(const MemoryInfo& memory, ElementType type, const Shape& shape, void* address) {
  if (!is_cuda_memory(memory)) require_host_memory(memory);
  std::shared_ptr<const Device> device;
  try {
    device = open_cuda_device(memory.device_id);
  } catch (const Error& error) {
    fail_argument("the memory is CUDA's, which Loadstone cannot read here: {}. Copy the data to the host first.",
                  trim(error.what(), "."));
  }
  return device->borrow(type, shape, address);
}

}  // namespace loadstone::ort_api
