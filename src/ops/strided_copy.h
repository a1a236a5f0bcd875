// The one loop behind the operators that only move data.
#pragma once

#include "base/thread_pool.h"
#include "loadstone/tensor.h"

namespace loadstone {

// A box of elements within a tensor. A stride may be negative, or in a source 0.
struct Region {
  int64_t offset;
  Shape strides;
};

// Copies a box of `shape`, for any element type. The two regions are either the same or disjoint.
void copy_region(const Threads& threads, const Shape& shape, const Tensor& source, const Region& from, Tensor& target,
                 const Region& to);

// Fills the whole of a dense target.
void copy_region(const Threads& threads, const Tensor& source, const Region& from, Tensor& target);

// Sets each element of a dense target to the first of `source`.
void fill_with(const Threads& threads, const Tensor& source, Tensor& target);

void copy_broadcast(const Threads& threads, const Tensor& source, Tensor& target);

// Fills the target with the source's axes in this order.
void copy_transposed(const Threads& threads, const Tensor& source, const Shape& order, Tensor& target);

}  // namespace loadstone
