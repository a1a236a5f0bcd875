#pragma once

#include <span>

#include "loadstone/tensor.h"

namespace loadstone {

// NumPy and C allow a bool to hold any byte, and our kernels do not. Returns a copy with 0 and 1 if this tensor of the
// host has others, and otherwise the tensor.
inline Tensor with_valid_booleans(Tensor tensor) {
  if (tensor.type() != ElementType::Bool) return tensor;
  const std::span bytes(tensor.data<uint8_t>(), tensor.byte_size());
  // With no early exit, so that it is vectorized.
  uint8_t bits = 0;
  for (const uint8_t byte : bytes) bits |= byte;
  if (bits <= 1) return tensor;
  return Tensor::borrow(ElementType::Uint8, tensor.shape(), bytes.data()).cast(ElementType::Bool);
}

}  // namespace loadstone
