#include "cuda/device.h"

#include "base/format.h"
#include "cuda/recording.h"
#include "cuda/stream.h"

namespace loadstone::cuda {
namespace {

gpu::Capabilities capabilities_of(const Driver& driver, int ordinal) {
  // What every GPU gives a block without being asked for more.
  constexpr int64_t kSharedBytes = 48 << 10;
  const int capability = driver.capability(ordinal);
  gpu::Paths paths = 0;
  if (capability >= 75) paths |= gpu::kHalfPaths | gpu::kByteProducts;
  if (capability >= 80) paths |= gpu::kBfloatProducts | gpu::kTf32Products;
  // A GeForce multiplies TF32 no faster than float32. Only the data centre's GPUs do so over three times as fast.
  if (capability == 80 || capability == 90 || capability == 100) paths |= gpu::kSplitProducts;
  return {paths, std::max(driver.property(ordinal, DeviceProperty::Multiprocessors), 1), kSharedBytes};
}

}  // namespace

CudaDevice::CudaDevice(const Driver& driver, int ordinal)
    : ordinal_(ordinal),
      capabilities_(capabilities_of(driver, ordinal)),
      context_(driver, ordinal),
      device_memory_(context_, MemoryPool::Kind::Device),
      pinned_memory_(context_, MemoryPool::Kind::Pinned),
      modules_(context_, driver.capability(ordinal)) {}

Tensor CudaDevice::without_memory(ElementType type, const Shape& shape) const {
  if (type == ElementType::String) fail_argument("{} cannot hold strings.", name());
  return Tensor(type, shape, {});
}

Storage CudaDevice::storage_at(const void* address) const {
  return {this, const_cast<CudaDevice*>(this), static_cast<size_t>(address_from(address))};
}

Tensor CudaDevice::allocate(ElementType type, const Shape& shape) const {
  Tensor tensor = without_memory(type, shape);
  std::shared_ptr<void> block = device_memory_.take(tensor.byte_size());
  tensor.storage() = storage_at(block.get());
  tensor.storage().owner = std::move(block);
  return tensor;
}

Tensor CudaDevice::allocate_pinned(ElementType type, const Shape& shape) const {
  Tensor tensor = without_memory(type, shape);
  const std::shared_ptr<void> block = pinned_memory_.take(tensor.byte_size());
  tensor.storage() = {nullptr, block.get(), 0, block};
  return tensor;
}

gpu::Staging CudaDevice::allocate_staging(size_t bytes) const {
  const std::shared_ptr<void> block = pinned_memory_.take(bytes);
  return {block, {this, storage_at(block.get()).offset, bytes}, static_cast<std::byte*>(block.get())};
}

void CudaDevice::release_idle_memory() const noexcept {
  device_memory_.release_idle();
  pinned_memory_.release_idle();
}

Tensor CudaDevice::borrow(ElementType type, const Shape& shape, void* address) const {
  Tensor tensor = without_memory(type, shape);
  if (tensor.size() == 0) return allocate(type, shape);
  tensor.storage() = storage_at(address);
  require_on_device(tensor);
  return tensor;
}

// Every device can also read managed memory, and the host's if it is pinned.
void CudaDevice::require_on_device(const Tensor& tensor) const {
  const Context::Scope scope(context_);
  const Address address = tensor.storage().offset;
  unsigned memory_type = 0;
  unsigned is_managed = 0;
  int ordinal = 0;
  Address start = 0;
  size_t bytes = 0;
  std::array properties = {PointerProperty::MemoryType, PointerProperty::IsManaged, PointerProperty::DeviceOrdinal,
                           PointerProperty::RangeStart, PointerProperty::RangeSize};
  std::array<void*, properties.size()> answers = {&memory_type, &is_managed, &ordinal, &start, &bytes};
  context_.check(context_.cu().cuPointerGetAttributes(properties.size(), properties.data(), answers.data(), address),
                 "asking about a pointer");
  if (memory_type == 0) {
    fail_argument(
        "the address {:#x} was given as CUDA's memory, but CUDA does not know it. If it is the host's, say so.",
        address);
  }
  if (memory_type == kMemoryOfDevice && is_managed == 0 && ordinal != ordinal_)
    fail_argument("the address {:#x} was given as on CUDA's device {}, but is on {}.", address, ordinal_, ordinal);
  if (bytes > 0 && tensor.byte_size() > start + bytes - address) {
    fail_argument("a tensor of {} needs {} bytes, but CUDA's memory at {:#x} ends after {}.", tensor,
                  tensor.byte_size(), address, start + bytes - address);
  }
}

void CudaDevice::copy_now(Address source, Address target, size_t bytes) const {
  context_.run_and_wait([&](StreamHandle stream) { context_.copy(source, target, bytes, stream); });
}

void CudaDevice::upload(const Tensor& source, const Tensor& target) const {
  copy_now(address_from(source.data()), target.storage().offset, target.byte_size());
}

void CudaDevice::download(const Tensor& source, Tensor& target) const {
  copy_now(source.storage().offset, address_from(target.data()), source.byte_size());
}

void CudaDevice::copy(const Tensor& source, const Tensor& target) const {
  copy_now(source.storage().offset, target.storage().offset, source.byte_size());
}

std::unique_ptr<Stream> CudaDevice::make_stream() const {
  return std::make_unique<CudaStream>(*this, context_, context_.create_stream(), true);
}

std::unique_ptr<Stream> CudaDevice::borrow_stream(void* handle) const {
  const Context::Scope scope(context_);
  const auto stream = static_cast<StreamHandle>(handle);
  ContextHandle owner = nullptr;
  if (context_.cu().cuStreamGetCtx(stream, &owner) != Result::Success || owner != context_.handle()) {
    fail_argument("the stream {} is not one of CUDA's device {}, {}. Make it in that device's primary context.",
                  address_from(handle), ordinal_, in_quotes(name()));
  }
  return std::make_unique<CudaStream>(*this, context_, stream, false);
}

void CudaDevice::synchronize() const {
  const Context::Scope scope(context_);
  context_.check(context_.cu().cuCtxSynchronize(), "waiting for the GPU");
}

gpu::Gpu::Limits CudaDevice::limits() const {
  constexpr size_t kLargest = (size_t{1} << 31) - (size_t{1} << 16);
  return {kLargest, kLargest};
}

std::unique_ptr<gpu::Recording> CudaDevice::record(std::span<const gpu::Launch> launches,
                                                   FunctionRef<gpu::Span(const gpu::Memory&)> locate) const {
  return std::make_unique<Recording>(context_, modules_, capabilities_.cores, launches, locate);
}

}  // namespace loadstone::cuda
