#pragma once

#include "base/device.h"
#include "base/function_ref.h"
#include "vulkan/choice.h"
#include "vulkan/driver/commands.h"
#include "vulkan/driver/pipelines.h"

namespace loadstone::vulkan {

// A device with its memory and pipelines, which all sessions on it share. It closes with the last of them and of its
// tensors.
class Gpu final : public Device, public std::enable_shared_from_this<Gpu> {
 public:
  // Throws ErrorCode::ProviderFail with the reason if there is none for this request.
  static std::shared_ptr<const Gpu> open(const DeviceRequest& request);

  Gpu(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical);

  std::string_view name() const override { return device_.physical().info.name; }
  Tensor allocate(ElementType type, const Shape& shape) const override;
  void upload(const Tensor& source, const Tensor& target) const override;
  void download(const Tensor& source, Tensor& target) const override;

  // For a tensor on this device.
  static const Range& range_of(const Tensor& tensor) { return *static_cast<const Range*>(tensor.storage().buffer); }

  // It goes back to the pool with its last handle.
  std::shared_ptr<Range> take(MemoryPool::Kind kind, size_t bytes) const;

  const LogicalDevice& device() const { return device_; }
  Pipelines& pipelines() const { return pipelines_; }

 private:
  // Calls `move(first element, count, range in the host's memory, range on the device)` for each piece of a tensor.
  void in_pieces(const Tensor& tensor, FunctionRef<void(int64_t, int64_t, const Range&, const Range&)> move) const;
  void copy_now(const Range& source, const Range& target) const;

  LogicalDevice device_;
  mutable MemoryPool device_memory_;
  mutable MemoryPool host_memory_;
  mutable Pipelines pipelines_;
  mutable std::mutex transfer_mutex_;
  mutable Commands transfer_;
  Owned<VkFence> transfer_done_;
};

}  // namespace loadstone::vulkan
