// A plug-in's device memory, its copies and its streams.
#pragma once

#include <atomic>
#include <mutex>

#include "loadstone/device.h"
#include "ort_api/plugins/abi.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {

class PluginFactory;

bool is_same_memory(const MemoryInfo& a, const MemoryInfo& b);

template <class Impl>
struct ReleaseImpl {
  void operator()(Impl* impl) const;
};
// An object of a plug-in's that releases itself.
template <class Impl>
using PluginObject = std::unique_ptr<Impl, ReleaseImpl<Impl>>;

// One kind of memory that the host cannot read. Sessions have their own allocators and copies for it, and this has
// those for the caller's values.
class PluginMemory final : public Device {
 public:
  PluginMemory(PluginFactory& factory, const MemoryInfo& info, std::string name)
      : factory_(factory), info_(info), name_(std::move(name)) {}

  const MemoryInfo& info() const { return info_; }
  // Where its tensors are said to be. That is our CUDA device if the memory is CUDA's, so that our provider and the
  // plug-in share values, and otherwise this. It keeps the plug-in loaded.
  std::shared_ptr<const Device> device() const;

  // `holder` keeps the allocator valid. With a stream, the memory may be one that its earlier work still uses.
  Tensor allocate_with(Allocator& allocator, std::shared_ptr<const void> holder, ElementType type, const Shape& shape,
                       Stream* stream) const;
  // Each side is on the host or in this memory. With a stream, the copy is only enqueued.
  void copy_with(TransferImpl* transfer, const Tensor& source, const Tensor& target, Stream* stream) const;
  // For a value that is on the host or in this memory.
  ValueHandle handle_of(Value value) const;

  std::string_view name() const override { return name_; }
  std::string_view type() const override { return info_.name.data(); }
  int64_t number() const override { return info_.device_id; }
  Tensor allocate(ElementType type, const Shape& shape) const override;
  void upload(const Tensor& source, const Tensor& target) const override { copy(source, target); }
  void download(const Tensor& source, Tensor& target) const override { copy(source, target); }
  void copy(const Tensor& source, const Tensor& target) const override;
  bool has_addresses() const override { return true; }
  void* address_of(const Tensor& tensor) const override;
  Tensor borrow(ElementType type, const Shape& shape, void* address) const override;

 private:
  const Device& device_of_tensors() const;

  PluginFactory& factory_;
  const MemoryInfo& info_;
  std::string name_;
  mutable std::once_flag looks_for_cuda_;
  mutable std::shared_ptr<const Device> cuda_;
};

// OrtSyncStream, for a plug-in's.
class PluginStream final : public Stream {
 public:
  // It takes the stream over. `holder` keeps the plug-in loaded, and may be null if something else does.
  PluginStream(StreamImpl* impl, const PluginMemory& memory, TransferImpl* transfer, std::shared_ptr<const void> holder)
      : holder_(std::move(holder)), impl_(impl), memory_(memory), transfer_(transfer) {}

  const StreamImpl* impl() const { return impl_.get(); }
  // Lets the plug-in tidy up.
  void end_run();

  const Device& device() const override { return memory_; }
  void copy(const Tensor& source, const Tensor& target) override { memory_.copy_with(transfer_, source, target, this); }
  std::unique_ptr<Event> record() override;
  void wait_for(const Event& event) override { event.wait(); }
  void* handle() const override;

 private:
  std::shared_ptr<const void> holder_;
  PluginObject<StreamImpl> impl_;
  const PluginMemory& memory_;
  TransferImpl* transfer_;
};

}  // namespace loadstone::ort_api
