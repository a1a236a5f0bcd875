#include "base/device.h"

namespace loadstone {

Tensor on_device(const Tensor& tensor, const Device* device) {
  if (tensor.storage().device == device) return tensor;
  Tensor host = tensor.storage().device == nullptr ? tensor : tensor.clone();
  if (device == nullptr) return host;
  Tensor copy(tensor.type(), tensor.shape(), device->allocate(tensor.byte_size()));
  device->upload(host.data(), host.byte_size(), copy.storage());
  return copy;
}

}  // namespace loadstone
