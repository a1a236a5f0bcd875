#include "ops/shapes.h"

#include <numeric>

namespace loadstone {

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail_argument("axis {} is out of range: there are {} axes.", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape mark_axes(const Shape& axes, int64_t rank) {
  Shape marks = Shape::filled(rank, 0);
  for (const int64_t axis : axes) marks[normalize_axis(axis, rank)] = 1;
  return marks;
}

Shape mark_distinct_axes(const Shape& axes, int64_t rank) {
  Shape marks = mark_axes(axes, rank);
  if (std::ranges::count(marks, 1) != axes.rank()) fail_argument("the axes {} name one axis twice.", axes);
  return marks;
}

void require_rank(const Tensor& tensor, std::string_view role, int64_t least, int64_t most) {
  if (tensor.rank() >= least && tensor.rank() <= most) return;
  fail_argument("{} is {}, but must have rank {}{}.", role, tensor, least,
                most == least       ? ""
                : most == INT64_MAX ? " or more"
                                    : message(" to {}", most));
}

void require_shape(const Tensor& tensor, std::string_view role, const Shape& shape) {
  if (tensor.shape() != shape) fail_argument("{} is {}, but must have the shape {}.", role, tensor, shape);
}

void require_one_element(const Tensor& tensor, std::string_view role) {
  if (tensor.size() != 1) fail_argument("{} is {}, but must have one element.", role, tensor);
}

Shape broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  int64_t* size = result.end() - shorter.rank();
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) {
      fail_argument("the shapes {} and {} do not broadcast: from the last axis on, sizes must be equal or 1.", a, b);
    }
    ++size;
  }
  return result;
}

void require_broadcasts_to(const Tensor& tensor, std::string_view role, const Shape& shape) {
  if (broadcast(tensor.shape(), shape) != shape)
    fail_argument("{} is {}, but must broadcast to {}.", role, tensor, shape);
}

Shape strides_of(const Shape& shape, int64_t row_stride) {
  Shape strides = shape;
  int64_t step = 1;
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= axis == shape.rank() - 1 && row_stride != 0 ? row_stride : shape[axis];
  }
  return strides;
}

Shape broadcast_strides(const Shape& shape, const Shape& strides, int64_t rank) {
  Shape result = Shape::filled(rank - shape.rank(), 0);
  for (int64_t axis = 0; axis < shape.rank(); ++axis) result.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  return result;
}

int64_t offset_of(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (int64_t axis = shape.rank() - 1; axis >= 0 && index > 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

Shape coordinates_of(int64_t index, const Shape& shape) {
  Shape coordinates = shape;
  for (int64_t axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) coordinates[axis] = index % shape[axis];
  return coordinates;
}

Shape permuted(const Shape& values, const Shape& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

Shape inverse_permutation(const Shape& order) {
  Shape inverse = order;
  for (int64_t axis = 0; axis < order.rank(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Shape identity_permutation(int64_t rank) {
  Shape order = Shape::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

bool is_permutation(const Shape& order) {
  Shape sorted = order;
  std::ranges::sort(sorted);
  return sorted == identity_permutation(order.rank());
}

Shape to_channels_last(int64_t rank) {
  Shape order = identity_permutation(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Tensor integer_vector(const Shape& values) {
  return Tensor::of<int64_t>({values.rank()}, {values.begin(), values.end()});
}

Shape joined(Shape first, const Shape& second) {
  first.append(second);
  return first;
}

Shape without_axis(const Shape& shape, int64_t axis) {
  return joined(shape.slice(0, axis), shape.slice(axis + 1, shape.rank()));
}

Shape with_axis(const Shape& shape, int64_t axis, int64_t size) {
  return joined(joined(shape.slice(0, axis), {size}), shape.slice(axis, shape.rank()));
}

}  // namespace loadstone
