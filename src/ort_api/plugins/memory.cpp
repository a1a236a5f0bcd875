#include "ort_api/plugins/memory.h"

#include "base/device.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/plugins/library.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

class PluginEvent final : public Event {
 public:
  explicit PluginEvent(StreamImpl& stream) {
    NotificationImpl* made = nullptr;
    if (stream.create_notification != nullptr) call_checked(stream.create_notification, &stream, &made);
    impl_.reset(made);
    if (made != nullptr) {
      call_checked(made->activate, made);
    } else if (stream.flush != nullptr) {
      call_checked(stream.flush, &stream);
    }
  }

  void wait() const override {
    if (impl_) call_checked(impl_->wait_on_host, impl_.get());
  }

 private:
  PluginObject<NotificationImpl> impl_;
};

}  // namespace

bool is_same_memory(const MemoryInfo& a, const MemoryInfo& b) {
  return a.device_type == b.device_type && a.device_memory_type == b.device_memory_type && a.vendor_id == b.vendor_id &&
         a.device_id == b.device_id;
}

template <class Impl>
void ReleaseImpl<Impl>::operator()(Impl* impl) const {
  if (impl->release != nullptr) notify_client(impl->release, impl);
}
template struct ReleaseImpl<KernelImpl>;
template struct ReleaseImpl<StreamImpl>;
template struct ReleaseImpl<TransferImpl>;

const Device& PluginMemory::device_of_tensors() const {
  std::call_once(looks_for_cuda_, [&] {
    if (CudaAllocator::find(info_) != nullptr) cuda_ = open_cuda_device(info_.device_id);
  });
  return cuda_ ? *cuda_ : *this;
}

std::shared_ptr<const Device> PluginMemory::device() const { return {factory_.holder(), &device_of_tensors()}; }

Tensor PluginMemory::borrow(ElementType type, const Shape& shape, void* address) const {
  if (&device_of_tensors() != this) return cuda_->borrow(type, shape, address);
  // The owner has no memory to free, but the tensor must not outlive its device.
  return {type, shape, {this, address, 0, std::const_pointer_cast<void>(factory_.holder())}};
}

void* PluginMemory::address_of(const Tensor& tensor) const {
  return static_cast<std::byte*>(tensor.storage().buffer) + tensor.storage().offset;
}

Tensor PluginMemory::allocate_with(Allocator& allocator, std::shared_ptr<const void> holder, ElementType type,
                                   const Shape& shape, Stream* stream) const {
  if (type == ElementType::String) fail_argument("strings cannot lie in the memory of {}.", in_quotes(name_));
  const size_t bytes = Tensor(type, shape, {}).byte_size();
  const auto on_stream = since(Allocator::kVersionWithStatistics, allocator, &Allocator::allocate_on_stream);
  void* address = bytes == 0 ? nullptr
                  : stream != nullptr && on_stream != nullptr
                      ? call_client(on_stream, &allocator, bytes, static_cast<void*>(stream))
                      : call_client(allocator.allocate, &allocator, bytes);
  if (address == nullptr && bytes > 0)
    fail(ErrorCode::Fail, "out of memory: {} has no {} bytes.", in_quotes(name_), bytes);
  std::shared_ptr<void> owner(address, [&allocator, held = std::move(holder)](void* block) {
    if (block != nullptr) notify_client(allocator.free, &allocator, block);
  });
  Tensor tensor = borrow(type, shape, address);
  tensor.storage().owner = std::move(owner);
  return tensor;
}

Tensor PluginMemory::allocate(ElementType type, const Shape& shape) const {
  Allocator* allocator = factory_.shared_allocator(info_);
  if (allocator == nullptr) fail(ErrorCode::ProviderFail, "{} has no allocator outside a session.", in_quotes(name_));
  return allocate_with(*allocator, factory_.holder(), type, shape, nullptr);
}

ValueHandle PluginMemory::handle_of(Value value) const {
  const MemoryInfo& memory = device_of(value) != nullptr ? info_ : kHostMemory;
  return {std::move(value), nullptr, memory};
}

void PluginMemory::copy_with(TransferImpl* transfer, const Tensor& source, const Tensor& target, Stream* stream) const {
  if (source.size() == 0) return;
  const ValueHandle from = handle_of(source);
  ValueHandle to = handle_of(target);
  if (transfer == nullptr || !call_client(transfer->can_copy, transfer, &from.memory, &to.memory)) {
    fail(ErrorCode::ProviderFail, "{} cannot copy from {} to {}.", in_quotes(name_), in_quotes(from.memory.name.data()),
         in_quotes(to.memory.name.data()));
  }
  const ValueHandle* sources = &from;
  ValueHandle* targets = &to;
  call_checked(transfer->copy, transfer, &sources, &targets, stream != nullptr ? &stream : nullptr, size_t{1});
}

void PluginMemory::copy(const Tensor& source, const Tensor& target) const {
  copy_with(factory_.shared_transfer(), source, target, nullptr);
}

std::unique_ptr<Event> PluginStream::record() { return std::make_unique<PluginEvent>(*impl_); }

void* PluginStream::handle() const {
  return impl_->handle != nullptr ? call_client(impl_->handle, impl_.get()) : nullptr;
}

void PluginStream::end_run() {
  for (const auto step : {impl_->end_run, impl_->flush}) {
    if (step != nullptr) call_checked(step, impl_.get());
  }
}

void add_plugin_memory_functions(Table& table) {
  table.add<Slot::MemoryInfo_GetMemoryDevice>([](const MemoryInfo& info) { return &info; });
  table.add<Slot::Value_GetMemoryDevice>(
      [](const ValueHandle& handle) { return handle.value.is_tensor() ? &handle.memory : nullptr; });
  table.add<Slot::MemoryDevice_AreEqual>([](const MemoryInfo& a, const MemoryInfo& b) { return is_same_memory(a, b); });
  table.add<Slot::MemoryDevice_GetDeviceType>([](const MemoryInfo& info) { return info.device_type; });
  table.add<Slot::MemoryDevice_GetMemoryType>([](const MemoryInfo& info) { return info.device_memory_type; });
  table.add<Slot::MemoryDevice_GetVendorId>([](const MemoryInfo& info) { return info.vendor_id; });
  table.add<Slot::MemoryDevice_GetDeviceId>([](const MemoryInfo& info) { return info.device_id; });
  table.add<Slot::SyncStream_GetImpl>([](const Stream& stream) {
    const auto* own = dynamic_cast<const PluginStream*>(&stream);
    return own != nullptr ? own->impl() : nullptr;
  });
  // An arena asks these whether one stream may reuse another's memory. No stream of ours ever waits for another, which
  // is what 0 says.
  table.add<Slot::SyncStream_GetSyncId>([](const Stream*) { return uint64_t{0}; });
  table.add<Slot::GetSyncIdForLastWaitOnSyncStream>([](const Stream*, const Stream*) { return uint64_t{0}; });
}

}  // namespace loadstone::ort_api
