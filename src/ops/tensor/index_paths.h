// Where the indices of the gather and scatter operators point.
#pragma once

#include "ops/operator.h"

namespace loadstone {

// Receives the number of a tuple, and the offset in the data that it stands for.
using IndexVisit = FunctionRef<void(int64_t number, int64_t offset)>;

// Indices of the data's rank, each of which replaces one coordinate of its own place.
void check_element_indices(const Tensor& data, const Tensor& indices, int64_t axis);
// Calls visit(the number of an index, the offsets in the data of that one and the next few).
void for_each_element_index(const Threads& threads, const Tensor& data, const Tensor& indices, int64_t axis,
                            FunctionRef<void(int64_t, std::span<const int64_t>)> visit);

// Indices whose last axis holds tuples, each of which picks a slice. Returns the shape of all these slices together.
Shape picked_shape(const Tensor& data, const Tensor& indices, int64_t batch_axes);
void for_each_index_tuple(const Threads& threads, const Tensor& data, const Tensor& indices, int64_t batch_axes,
                          IndexVisit visit);

// The types that these operators move.
void require_whole_bytes(const Tensor& data);

}  // namespace loadstone
