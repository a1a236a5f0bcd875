#pragma once

#include <cstddef>
#include <string_view>

#include "loadstone/tensor.h"

namespace loadstone {

// Memory that the host cannot address, such as a GPU's. Safe to call from several threads.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string_view name() const = 0;
  virtual Storage allocate(size_t bytes) const = 0;
  virtual void upload(const std::byte* source, size_t bytes, const Storage& target) const = 0;
  virtual void download(const Storage& source, size_t bytes, std::byte* target) const = 0;
};

// The tensor itself if it is on `device` already, otherwise a copy there. A null device is the host.
Tensor on_device(const Tensor& tensor, const Device* device);

}  // namespace loadstone
