#include "ops/quantized/integer_steps.h"

#include "kernels/dispatch.h"
#include "ops/nn/fused_steps.h"
#include "ops/quantized/quantization.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

Tensor input_or_nothing(const Operands& operands, int input) {
  return operands.has_input(input) ? operands.input(input) : Tensor();
}

// Zero points and scales repeat if there are too few.
int32_t zero_point_at(const Tensor& zero_points, int64_t index) {
  return zero_points.size() == 0 ? 0 : byte_at(zero_points, zero_points.size() == 1 ? 0 : index % zero_points.size());
}

float scale_at(const Tensor& scales, int64_t index) {
  return scales.data<float>()[scales.size() == 1 ? 0 : index % scales.size()];
}

}  // namespace

IntegerParameters::IntegerParameters(const Operands& operands)
    : left_zero_points(input_or_nothing(operands, kLeftZeroPoint)),
      left_scales(input_or_nothing(operands, kLeftScale)),
      right_zero_points(input_or_nothing(operands, kRightZeroPoint)),
      right_scales(input_or_nothing(operands, kRightScale)) {}

uint8_t IntegerParameters::left_zero_point(const Operands& operands, int64_t row) const {
  return static_cast<uint8_t>(zero_point_at(left_zero_points, row) +
                              (operands.input(kLeftFactor).type() == ElementType::Int8 ? 128 : 0));
}

IntegerSteps::IntegerSteps(const Node& node)
    : alpha_(node.attributes.real("alpha", 1)), activation_(fused_activation_of(node)) {}

void IntegerSteps::prepare(Planning& plan, int64_t columns, const Shape& result) {
  const auto check = [&](int input, std::string_view role, TypeSet types) {
    if (plan.has_input(input) && !types.has(plan.input(input).type()))
      fail_argument("{} is {}, but its type must be {}.", role, plan.input(input), types);
  };
  constexpr TypeSet kReals = kHalves | kFloat32;
  for (const int side : {0, 1}) {
    check(kLeftFactor + side, "a factor", kBytes);
    check(kLeftZeroPoint + side, "a factor's zero point", {plan.input(side).type()});
    check(kLeftScale + side, "a scale", kReals);
  }
  check(kIntegerBias, "the bias", kReals | TypeSet{ElementType::Int32});
  check(kOutputScale, "the output's scale", kReals);
  check(kOutputZeroPoint, "the output's zero point", kBytes);
  if (plan.has_input(kIntegerBias) && plan.input(kIntegerBias).size() != 1 &&
      plan.input(kIntegerBias).size() != columns) {
    require_shape(plan.input(kIntegerBias), "the bias", {columns});
  }
  for (const int input : {kOutputScale, kOutputZeroPoint}) {
    if (plan.has_input(input)) require_one_element(plan.input(input), "the output's scale or zero point");
  }
  const int namesake = !plan.has_input(kOutputScale)      ? kLeftScale
                       : plan.has_input(kOutputZeroPoint) ? kOutputZeroPoint
                                                          : kLeftFactor;
  plan.set_output(0, plan.has_input(namesake) ? plan.input(namesake).type() : ElementType::Int32, result);
}

// sum of (a - za)(b - zb) = sum of ab - zb x (sum of a) - za x (sum of b - depth x zb)
kernels::IntegerAfterSteps IntegerSteps::after_steps(const Context& context, const IntegerParameters& parameters,
                                                     const Part& part, int32_t* memory) const {
  using Result = kernels::IntegerAfterSteps::Result;
  const int64_t columns = part.layout.columns;
  int32_t* offsets = memory;
  int32_t* zero_points = memory + columns;
  const int32_t* sums = kernels::column_sums_in(part.packed);
  const int64_t left_zero_point = parameters.left_zero_point(context, part.row);
  const int64_t shift = part.layout.depthwise ? 0 : kernels::integer_table().left_shift;
  const int32_t flip = context.input(kRightFactor).type() == ElementType::Uint8 ? 128 : 0;
  const Tensor* bias = context.optional_input(kIntegerBias);
  const auto bias_index = [&](int64_t i) { return (part.first_column + i) % bias->size(); };
  const bool has_whole_bias = bias != nullptr && bias->type() == ElementType::Int32;
  kernels::IntegerAfterSteps after = {.offsets = offsets};
  for (int64_t i = 0; i < columns; ++i) {
    zero_points[i] = zero_point_at(parameters.right_zero_points, part.first_column + i) - flip;
    if (zero_points[i] != 0) after.right_zero_points = zero_points;
    offsets[i] =
        static_cast<int32_t>(shift * sums[i] - left_zero_point * (sums[i] - part.layout.depth() * zero_points[i]) +
                             (has_whole_bias ? bias->data<int32_t>()[bias_index(i)] : 0));
  }
  if (!context.has_input(kLeftScale)) return after;

  auto* scales = reinterpret_cast<float*>(memory + 2 * columns);
  float* addends = scales + columns;
  const float left_scale = alpha_ * scale_at(parameters.left_scales, part.row);
  const float unit = context.has_input(kOutputScale) ? *context.input(kOutputScale).data<float>() : 1;
  for (int64_t i = 0; i < columns; ++i) {
    scales[i] = left_scale * scale_at(parameters.right_scales, part.first_column + i) / unit;
    addends[i] = bias != nullptr && !has_whole_bias ? bias->data<float>()[bias_index(i)] / unit : 0;
  }
  after.scales = scales;
  after.bias = addends;
  after.result = context.has_input(kOutputScale) ? Result::Byte : Result::Float;
  if (after.result == Result::Float) after.activation = activation_;
  after.range =
      Quantization{context.output(0).type(), unit, zero_point_at(input_or_nothing(context, kOutputZeroPoint), 0)}.range(
          activation_);
  return after;
}

void flip_signs(const Threads& threads, const uint8_t* bytes, uint8_t* flipped, int64_t count) {
  constexpr int64_t kPiece = 256;
  threads.for_ranges((count + kPiece - 1) / kPiece, kPiece / 4, [=](int64_t first, int64_t last) {
    for (int64_t i = first * kPiece, end = std::min(last * kPiece, count); i < end; ++i) flipped[i] = bytes[i] ^ 128;
  });
}

}  // namespace loadstone
