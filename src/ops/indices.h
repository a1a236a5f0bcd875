#pragma once

#include "base/format.h"
#include "loadstone/tensor.h"

namespace loadstone {

// Element `i` of an int32 or int64 tensor.
inline int64_t index_at(const Tensor& indices, int64_t i) {
  return indices.type() == ElementType::Int64 ? indices.data<int64_t>()[i] : indices.data<int32_t>()[i];
}

// The same, as a position on an axis of `data`. A negative index counts from the end. Throws if it is out of range.
inline int64_t position_at(const Tensor& indices, int64_t i, const Tensor& data, int64_t axis) {
  const int64_t index = index_at(indices, i);
  const int64_t size = data.shape()[axis];
  if (index < -size || index >= size) {
    fail_argument("the index {} is out of range: axis {} of {} allows {} to {}.", index, axis, data, -size, size - 1);
  }
  return index < 0 ? index + size : index;
}

}  // namespace loadstone
