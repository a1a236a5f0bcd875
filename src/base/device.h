#pragma once

#include <string_view>

#include "loadstone/value.h"

namespace loadstone {

// Memory that the host cannot address, such as a GPU's. How elements lie there is its own affair. Safe to call from
// several threads.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string_view name() const = 0;
  // The tensor keeps the device alive.
  virtual Tensor allocate(ElementType type, const Shape& shape) const = 0;
  // Each is for tensors of one type and size.
  virtual void upload(const Tensor& source, const Tensor& target) const = 0;
  virtual void download(const Tensor& source, Tensor& target) const = 0;
};

// The tensor itself if it is on `device` already, otherwise a copy there. A null device is the host.
Tensor on_device(const Tensor& tensor, const Device* device);

// Null for the host, and for a value that is no tensor.
inline const Device* device_of(const Value& value) {
  return value.is_tensor() ? value.tensor().storage().device : nullptr;
}

// Offered in place of an output's memory, it asks that the result stay on the device, if it is made there.
inline Value wish_for(const Device* device) { return Tensor(ElementType::Undefined, {0}, {.device = device}); }

}  // namespace loadstone
