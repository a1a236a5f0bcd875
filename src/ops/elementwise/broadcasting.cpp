#include "ops/elementwise/broadcasting.h"

#include "kernels/dispatch.h"

namespace loadstone {

BroadcastingOperator::BroadcastingOperator(const Node& node, bool axis_is_for_vectors)
    : axis_is_for_vectors_(axis_is_for_vectors) {
  if (node.opset < 7 && node.attributes.has("axis")) axis_ = node.attributes.get<int64_t>("axis");
}

void BroadcastingOperator::upgrade(Graph& /*graph*/, Node& node) {
  if (!node.attributes.flag("broadcast", false)) node.attributes.erase("axis");
  node.attributes.erase("broadcast");
}

Shape BroadcastingOperator::second_shape(const Operands& operands) const {
  const Shape& shape = operands.input(1).shape();
  const int64_t rank = operands.input(0).rank();
  if (!axis_ || (axis_is_for_vectors_ && (shape.rank() != 1 || rank < 2))) return shape;
  const int64_t trailing = rank - normalize_axis(*axis_, rank) - shape.rank();
  if (trailing < 0)
    fail_argument("{} does not fit into {} from axis {}.", operands.input(1), operands.input(0), *axis_);
  return joined(shape, Shape::filled(trailing, 1));
}

void BroadcastingOperator::prepare_output(Planning& plan, ElementType type) const {
  plan.set_output(0, type, broadcast(plan.input(0).shape(), second_shape(plan)));
  plan.may_overwrite(0);
  plan.may_overwrite(1);
}

StridedLoop BroadcastingOperator::loop(const Context& context) const {
  const Shape& shape = context.output(0).shape();
  return {shape,
          {broadcast_strides(context.input(0).shape(), shape.rank()),
           broadcast_strides(second_shape(context), shape.rank()), strides_of(shape)}};
}

void map_float_pairs(const Threads& threads, const StridedLoop& loop, kernels::Binary operation, const float* a,
                     const float* b, float* y) {
  const kernels::KernelTable& table = kernels::table();
  const int64_t a_step = loop.step(0);
  const int64_t b_step = loop.step(1);
  const int64_t y_step = loop.step(2);
  // Other steps come only from strided rows of one element.
  const bool contiguous = a_step <= 1 && b_step <= 1 && a_step + b_step > 0 && y_step == 1;
  loop.for_each_run(threads, 1, [&](const StridedLoop::Offsets& at, int64_t count) {
    if (contiguous) return table.binary(operation, a + at[0], a_step, b + at[1], b_step, y + at[2], count);
    for (int64_t i = 0; i < count; ++i) {
      table.binary(operation, a + at[0] + i * a_step, 1, b + at[1] + i * b_step, 1, y + at[2] + i * y_step, 1);
    }
  });
}

void map_floats(const Threads& threads, kernels::Activation activation, const Tensor& input, Tensor& output) {
  // Between that of a clamp and that of an exponential.
  constexpr int64_t kCost = 2;
  threads.for_ranges(input.size(), kCost, [&](int64_t first, int64_t last) {
    kernels::table().unary(activation, input.data<float>() + first, output.data<float>() + first, last - first);
  });
}

}  // namespace loadstone
