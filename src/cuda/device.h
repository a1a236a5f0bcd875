// src/cuda is the device on which src/gpu's kernels run, through NVIDIA's driver alone. It knows nothing of operators.
//
// kernels/ makes CUDA kernels of the shaders at build time, and ptx.h has their text. driver/ wraps the API: the
// library, the context, memory and modules. recording.h turns launches into calls and graphs.
#pragma once

#include "cuda/driver/memory_pool.h"
#include "cuda/driver/modules.h"
#include "gpu/device.h"

namespace loadstone::cuda {

// A device with its memory and modules, which all sessions on it share. It is never destroyed.
//
// CUDA has one space of addresses for the host and all devices. So the device is each of its tensors' buffer, and the
// offset is the address.
class CudaDevice final : public gpu::Gpu {
 public:
  CudaDevice(const Driver& driver, int ordinal);

  std::string_view name() const override { return context_.driver().devices()[ordinal_].name; }
  std::string_view type() const override { return "cuda"; }
  int64_t number() const override { return ordinal_; }

  Tensor allocate(ElementType type, const Shape& shape) const override;
  Tensor allocate_pinned(ElementType type, const Shape& shape) const override;
  void upload(const Tensor& source, const Tensor& target) const override;
  void download(const Tensor& source, Tensor& target) const override;
  void copy(const Tensor& source, const Tensor& target) const override;

  std::unique_ptr<Stream> make_stream() const override;
  std::unique_ptr<Stream> borrow_stream(void* handle) const override;
  void synchronize() const override;

  bool has_addresses() const override { return true; }
  void* address_of(const Tensor& tensor) const override { return pointer_from(tensor.storage().offset); }
  Tensor borrow(ElementType type, const Shape& shape, void* address) const override;

  Limits limits() const override;
  gpu::Capabilities capabilities() const override { return capabilities_; }
  void require_usable() const override { context_.driver().origin().require_this_process(); }
  gpu::Staging allocate_staging(size_t bytes) const override;
  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Launch> launches,
                                         FunctionRef<gpu::Span(const gpu::Memory&)> locate) const override;
  void release_idle_memory() const noexcept override;

 private:
  Tensor without_memory(ElementType type, const Shape& shape) const;
  Storage storage_at(const void* address) const;
  void require_on_device(const Tensor& tensor) const;
  void copy_now(Address source, Address target, size_t bytes) const;

  int ordinal_;
  gpu::Capabilities capabilities_;
  Context context_;
  mutable MemoryPool device_memory_;
  mutable MemoryPool pinned_memory_;
  mutable Modules modules_;
};

}  // namespace loadstone::cuda
