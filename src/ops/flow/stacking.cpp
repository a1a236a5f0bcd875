#include "ops/flow/stacking.h"

#include "base/arithmetic.h"
#include "ops/character_charge.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {

MemoryCharge charge_for_items(int64_t count) {
  return MemoryCharge(static_cast<size_t>(std::min<uint64_t>(count, SIZE_MAX / 2 / kItemBytes)) * kItemBytes);
}

Tensor slice_at(const Threads& threads, const Tensor& whole, int64_t axis, int64_t index) {
  const Shape strides = strides_of(whole.shape());
  Tensor slice(whole.type(), without_axis(whole.shape(), axis));
  copy_region(threads, whole, {index * strides[axis], without_axis(strides, axis)}, slice);
  return slice;
}

Tensor join_tensors(const Threads& threads, std::span<const Value> parts, int64_t axis, bool new_axis) {
  const Tensor& first = parts[0].tensor();
  axis = normalize_axis(axis, first.rank() + (new_axis ? 1 : 0));
  const auto shape_of = [&](const Tensor& part) { return new_axis ? with_axis(part.shape(), axis, 1) : part.shape(); };
  const Shape others = without_axis(shape_of(first), axis);
  int64_t total = 0;
  CharacterCharge charge;
  for (const Value& value : parts) {
    const Tensor& part = value.tensor();
    if (part.type() != first.type() || part.rank() != first.rank() || without_axis(shape_of(part), axis) != others) {
      fail_argument("{} and {} cannot be joined along {}axis {}.", first, part, new_axis ? "a new " : "", axis);
    }
    total = checked_add(total, shape_of(part)[axis]);
    threads.throw_if_cancelled();
    charge.add_whole(part);
  }

  Tensor whole(first.type(), with_axis(others, axis, total));
  Region place = {0, strides_of(whole.shape())};
  for (const Value& value : parts) {
    const Shape shape = shape_of(value.tensor());
    copy_region(threads, shape, value.tensor(), {0, strides_of(shape)}, whole, place);
    place.offset += shape[axis] * place.strides[axis];
  }
  return whole;
}

Tensor stack_iterations(const Threads& threads, std::span<const Value> parts, int64_t axis, const ValueType& declared) {
  if (!parts.empty()) return join_tensors(threads, parts, axis, true);
  const ElementType type = declared.element != ElementType::Undefined ? declared.element : ElementType::Float32;
  if (!declared.shape) return {type, {0}};
  Shape shape;
  for (const Dimension& dimension : *declared.shape) shape.push_back(dimension.is_fixed() ? dimension.size : 0);
  return {type, with_axis(shape, normalize_axis(axis, shape.rank() + 1), 0)};
}

}  // namespace loadstone
