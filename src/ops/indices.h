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

// position_at for the indices from `first` on.
inline void read_positions(const Tensor& indices, int64_t first, const Tensor& data, int64_t axis,
                           std::span<int64_t> positions) {
  indices.type() == ElementType::Int64
      ? std::copy_n(indices.data<int64_t>() + first, positions.size(), positions.begin())
      : std::copy_n(indices.data<int32_t>() + first, positions.size(), positions.begin());
  const auto size = static_cast<uint64_t>(data.shape()[axis]);
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (static_cast<uint64_t>(positions[i]) >= size) positions[i] = position_at(indices, first + i, data, axis);
  }
}

template <class T>
void pick_elements(const T* data, std::span<const int64_t> offsets, T* picked) {
  for (const int64_t offset : offsets) *picked++ = data[offset];
}

}  // namespace loadstone
