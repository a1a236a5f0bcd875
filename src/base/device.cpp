#include "base/device.h"

namespace loadstone {

Tensor on_device(const Tensor& tensor, const Device* device) {
  if (tensor.storage().device == device) return tensor;
  Tensor host = tensor.storage().device == nullptr ? tensor : tensor.clone();
  if (device == nullptr) return host;
  Tensor copy = device->allocate(tensor.type(), tensor.shape());
  device->upload(host, copy);
  return copy;
}

}  // namespace loadstone
