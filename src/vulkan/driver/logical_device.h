#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <utility>

#include "vulkan/driver/physical_device.h"

namespace loadstone::vulkan {

// An open device with its one queue. Safe to call from several threads.
class LogicalDevice {
 public:
  LogicalDevice(std::shared_ptr<const Instance> instance, PhysicalDevice physical);
  ~LogicalDevice();
  LogicalDevice(const LogicalDevice&) = delete;
  LogicalDevice& operator=(const LogicalDevice&) = delete;

  const Functions& vk() const { return instance_->functions(); }
  VkDevice handle() const { return handle_; }
  const PhysicalDevice& physical() const { return physical_; }
  const Origin& origin() const { return instance_->origin(); }

  bool is_usable() const { return origin().is_this_process() && !is_lost_; }
  void require_usable() const;

  // Submits the commands, and waits until they are done.
  void execute(std::span<const VkCommandBuffer> commands, VkFence fence) const;

 private:
  std::shared_ptr<const Instance> instance_;
  PhysicalDevice physical_;
  VkDevice handle_ = nullptr;
  VkQueue queue_ = nullptr;
  mutable std::mutex queue_mutex_;
  mutable std::atomic<bool> is_lost_ = false;
};

// One of a device's objects, which must not outlive it.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  // Takes over a handle.
  Owned(const LogicalDevice& device, Handle handle, Destroy destroy)
      : device_(&device), handle_(handle), destroy_(destroy) {}
  template <class Create, class Settings>
  Owned(const LogicalDevice& device, Create create, Destroy destroy, const Settings& settings, std::string_view doing)
      : device_(&device), destroy_(destroy) {
    check(create(device.handle(), &settings, nullptr, &handle_), doing);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (device_ != nullptr && device_->origin().may_destroy()) destroy_(device_->handle(), handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  const LogicalDevice* device_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

}  // namespace loadstone::vulkan
