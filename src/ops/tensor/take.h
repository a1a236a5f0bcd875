// NumPy's take: the slices at some indices along one axis.
#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "loadstone/tensor.h"

namespace loadstone {

Shape taken_shape(const Shape& data, int64_t axis, const Shape& indices);

// `axis` is normalized, and the elements have whole bytes. Throws if an index is out of range.
void take(const Threads& threads, const Tensor& data, int64_t axis, const Tensor& indices, Tensor& output);
Tensor take(const Threads& threads, const Tensor& data, int64_t axis, const std::vector<int64_t>& indices);

}  // namespace loadstone
