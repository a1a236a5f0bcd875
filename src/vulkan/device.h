// src/vulkan is the device on which src/gpu's kernels run, through Vulkan. It knows nothing of operators.
//
// driver/ wraps the API: the loader, the logical device, memory, pipelines and commands. choice.h picks a physical
// device for a request, and recording.h turns launches into command buffers.
#pragma once

#include "gpu/device.h"
#include "vulkan/choice.h"
#include "vulkan/driver/commands.h"
#include "vulkan/driver/pipelines.h"

namespace loadstone::vulkan {

// A device with its memory and pipelines, which all sessions on it share. It closes with the last of them and of its
// tensors.
class VulkanDevice final : public gpu::Gpu, public std::enable_shared_from_this<VulkanDevice> {
 public:
  VulkanDevice(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical);

  std::string_view name() const override { return device_.physical().info.name; }
  std::string_view type() const override { return "vulkan"; }
  Tensor allocate(ElementType type, const Shape& shape) const override;
  void upload(const Tensor& source, const Tensor& target) const override;
  void download(const Tensor& source, Tensor& target) const override;
  void copy(const Tensor& source, const Tensor& target) const override;

  Limits limits() const override { return {device_.physical().largest_binding, device_.physical().largest_allocation}; }
  gpu::Capabilities capabilities() const override { return device_.physical().capabilities; }
  void require_usable() const override { device_.require_usable(); }
  gpu::Staging allocate_staging(size_t bytes) const override;
  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Launch> launches,
                                         FunctionRef<gpu::Span(const gpu::Memory&)> locate) const override;

  bool is_usable() const { return device_.is_usable(); }

 private:
  // It goes back to the pool with its last handle.
  std::shared_ptr<Range> take(MemoryPool::Kind kind, size_t bytes) const;
  // Calls `move(offset, range in the host's memory, range on the device)` for each piece of a tensor.
  void in_pieces(const Tensor& tensor, FunctionRef<void(size_t, const Range&, const Range&)> move) const;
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
