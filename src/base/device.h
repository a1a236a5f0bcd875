#pragma once

#include "loadstone/device.h"
#include "loadstone/value.h"

namespace loadstone {

// A copy on `device`, which is null for the host. `stream` is as for copy_across.
Tensor copy_to(const Tensor& tensor, const Device* device, Stream* stream = nullptr);

// The tensor itself if it is on `device` already, and otherwise a copy there.
inline Tensor on_device(const Tensor& tensor, const Device* device, Stream* stream = nullptr) {
  return tensor.storage().device == device ? tensor : copy_to(tensor, device, stream);
}

// Null for the host, and for a value that is no tensor.
inline const Device* device_of(const Value& value) {
  return value.is_tensor() ? value.tensor().storage().device : nullptr;
}

inline bool has_addresses(const Device* device) { return device != nullptr && device->has_addresses(); }

// The stream if it is one of this device's, and otherwise null.
inline Stream* stream_on(const Device* device, Stream* stream) {
  return stream != nullptr && &stream->device() == device ? stream : nullptr;
}

// Whether both start at the same place.
bool share_start(const Tensor& a, const Tensor& b);

// Given in place of an output's memory, it asks that the result stay on the device that makes it. For a provider, that
// is named.
inline Value request_on_device(const Device* device = nullptr) {
  return Tensor(ElementType::Undefined, {0}, {.device = device});
}
inline bool is_device_request(const Value& value) {
  return value.is_tensor() && value.tensor().type() == ElementType::Undefined;
}

}  // namespace loadstone
