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
  const Shape second = second_shape(context);
  Shape second_strides = strides_of(context.input_operand(1));
  while (second_strides.rank() < second.rank()) second_strides.push_back(0);
  return {shape,
          {broadcast_strides(context.input(0).shape(), strides_of(context.input_operand(0)), shape.rank()),
           broadcast_strides(second, second_strides, shape.rank()), strides_of(context.output_operand(0))}};
}

void map_float_pairs(const Threads& threads, const StridedLoop& loop, kernels::Binary operation, const float* a,
                     const float* b, float* y) {
  // Enough to hide the cost of a call, and few enough to share evenly.
  constexpr int64_t kFloatsPerCall = 4096;
  loop.for_each_block(threads, 1, kFloatsPerCall, [&](const StridedLoop::Block& block) {
    kernels::table().binary(operation, {a + block.offsets[0], block.row_steps[0], block.steps[0]},
                            {b + block.offsets[1], block.row_steps[1], block.steps[1]},
                            {y + block.offsets[2], block.row_steps[2], block.rows, block.count});
  });
}

void map_floats(const Context& context, kernels::Activation activation) {
  // Between that of a clamp and that of an exponential.
  constexpr int64_t kCost = 2;
  const Operand& x = context.input_operand(0);
  const Operand& y = context.output_operand(0);
  const bool is_dense = x.row_stride == 0 && y.row_stride == 0;
  const int64_t count = is_dense ? 1 : x.tensor.shape().back();
  const int64_t x_step = is_dense ? 1 : x.effective_row_stride();
  const int64_t y_step = is_dense ? 1 : y.effective_row_stride();
  context.threads().for_ranges(x.tensor.size() / count, kCost * count, [&](int64_t first, int64_t last) {
    kernels::table().unary(activation, {x.tensor.data<float>() + first * x_step, x_step},
                           {context.output(0).data<float>() + first * y_step, y_step, is_dense ? 1 : last - first,
                            is_dense ? last - first : count});
  });
}

}  // namespace loadstone
