// Arithmetic on axes, shapes and strides.
#pragma once

#include <cstdint>

#include "ops/operator.h"

namespace loadstone {

// A negative axis counts from the end. Throws if it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);

// A 1 for each of `rank` axes that is listed, and a 0 for the others.
Shape mark_axes(const Shape& axes, int64_t rank);
// The same, but throws if one is listed twice.
Shape mark_distinct_axes(const Shape& axes, int64_t rank);

void require_rank(const Tensor& tensor, std::string_view role, int64_t least, int64_t most);
inline void require_rank(const Tensor& tensor, std::string_view role, int64_t rank) {
  require_rank(tensor, role, rank, rank);
}
inline void require_rank_at_least(const Tensor& tensor, std::string_view role, int64_t rank) {
  require_rank(tensor, role, rank, INT64_MAX);
}
void require_shape(const Tensor& tensor, std::string_view role, const Shape& shape);
// Throws unless the input is left out, or has one of these types and this shape.
inline void require_if_given(const Operands& operands, int input, std::string_view role, TypeSet types,
                             const Shape& shape) {
  if (operands.has_input(input)) require_shape(operands.input(input, types), role, shape);
}
void require_one_element(const Tensor& tensor, std::string_view role);

// NumPy's broadcasting. Throws if the shapes do not fit.
Shape broadcast(const Shape& a, const Shape& b);
void require_broadcasts_to(const Tensor& tensor, std::string_view role, const Shape& shape);

// In elements. `row_stride` is as in Operand.
Shape strides_of(const Shape& shape, int64_t row_stride = 0);
inline Shape strides_of(const Operand& operand) { return strides_of(operand.tensor.shape(), operand.row_stride); }

// The strides with which a tensor is read when it is broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, const Shape& strides, int64_t rank);
inline Shape broadcast_strides(const Shape& shape, int64_t rank) {
  return broadcast_strides(shape, strides_of(shape), rank);
}

// The offset of the element with this row-major number.
int64_t offset_of(int64_t index, const Shape& shape, const Shape& strides);

Shape coordinates_of(int64_t index, const Shape& shape);

// result[i] = values[order[i]]
Shape permuted(const Shape& values, const Shape& order);
Shape inverse_permutation(const Shape& order);
Shape identity_permutation(int64_t rank);
bool is_permutation(const Shape& order);

// The permutation that moves axis 1 to the end.
Shape to_channels_last(int64_t rank);

Shape joined(Shape first, const Shape& second);
Shape without_axis(const Shape& shape, int64_t axis);
Shape with_axis(const Shape& shape, int64_t axis, int64_t size);

Tensor integer_vector(const Shape& values);

}  // namespace loadstone
