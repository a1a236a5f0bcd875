#include "ops/quantized/integer_epilogue.h"

#include <utility>

#include "kernels/dispatch.h"
#include "ops/nn/fused_epilogue.h"
#include "ops/quantized/quantization.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

Tensor input_or_nothing(const Operands& operands, int input) {
  return operands.has_input(input) ? operands.input(input) : Tensor();
}

// Zero points and scales repeat if there are too few.
int32_t zero_point_at(const Tensor& zero_points, int64_t index) {
  return zero_points.size() == 0 ? 0 : byte_at(zero_points, index % zero_points.size());
}

// Writes the values of `count` columns from `first` on. There is one value for all, or whole rows of them.
template <class T, class Wide>
void copy_columns(const Tensor& values, int64_t first, int64_t count, Wide* target) {
  if (values.size() <= 1) {
    std::fill_n(target, count, values.size() == 0 ? Wide{0} : Wide{*values.data<T>()});
  } else {
    std::copy_n(values.data<T>() + first % values.size(), count, target);
  }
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

FusedIntegerEpilogue::FusedIntegerEpilogue(const Node& node)
    : alpha_(node.attributes.real("alpha", 1)), activation_(fused_activation_of(node)) {}

void FusedIntegerEpilogue::prepare(Planning& plan, int64_t columns, const Shape& result) {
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

kernels::IntegerEpilogue FusedIntegerEpilogue::epilogue(const Context& context, const IntegerParameters& parameters,
                                                        const Part& part, int32_t* memory) const {
  using Result = kernels::IntegerEpilogue::Result;
  const int64_t columns = part.layout.columns;
  int32_t* offsets = memory;
  int32_t* zero_points = memory + columns;
  const uint8_t left_zero_point = parameters.left_zero_point(context, part.row);
  const bool is_signed = context.input(kRightFactor).type() == ElementType::Int8;
  const Tensor bias = input_or_nothing(context, kIntegerBias);
  const bool has_whole_bias = bias.type() == ElementType::Int32;
  (is_signed ? copy_columns<int8_t, int32_t> : copy_columns<uint8_t, int32_t>)(parameters.right_zero_points,
                                                                               part.first_column, columns, zero_points);
  copy_columns<int32_t>(has_whole_bias ? bias : Tensor(), part.first_column, columns, offsets);
  // A whole bias that could make a sum overflow is added after the scales instead, which takes it from here.
  auto* scales = reinterpret_cast<float*>(memory + 2 * columns);
  float* addends = scales + columns;
  const int64_t room =
      INT32_MAX - std::min(part.layout.depth(), kernels::kDeepestInt32Sum + 1) * kernels::kLargestByteProduct;
  for (int64_t i = 0; has_whole_bias && i < columns; ++i)
    addends[i] = std::abs(int64_t{offsets[i]}) > room ? static_cast<float>(std::exchange(offsets[i], 0)) : 0;
  const bool has_zero_points = kernels::add_zero_point_terms(kernels::integer_table(), part.layout, part.packed,
                                                             is_signed, left_zero_point, zero_points, offsets);
  kernels::IntegerEpilogue epilogue = {.offsets = offsets,
                                       .right_zero_points = has_zero_points ? zero_points : nullptr,
                                       .left_zero_point = left_zero_point};
  if (!context.has_input(kLeftScale)) return epilogue;

  const float left_scale = alpha_ * parameters.left_scales.data<float>()[part.row % parameters.left_scales.size()];
  const float unit = context.has_input(kOutputScale) ? *context.input(kOutputScale).data<float>() : 1;
  copy_columns<float>(parameters.right_scales, part.first_column, columns, scales);
  if (!has_whole_bias) copy_columns<float>(bias, part.first_column, columns, addends);
  for (int64_t i = 0; i < columns; ++i) scales[i] = left_scale * scales[i] / unit;
  if (has_whole_bias) {
    for (int64_t i = 0; i < columns; ++i) addends[i] = addends[i] != 0 ? addends[i] * scales[i] : 0;
  } else {
    for (int64_t i = 0; i < columns; ++i) addends[i] /= unit;
  }
  epilogue.scales = scales;
  epilogue.bias = addends;
  epilogue.result = context.has_input(kOutputScale) ? Result::Byte : Result::Float;
  if (epilogue.result == Result::Float) epilogue.activation = activation_;
  epilogue.range =
      Quantization{context.output(0).type(), unit, zero_point_at(input_or_nothing(context, kOutputZeroPoint), 0)}.range(
          activation_);
  return epilogue;
}

void flip_signs(const Threads& threads, const uint8_t* bytes, uint8_t* flipped, int64_t count) {
  constexpr int64_t kPiece = 256;
  threads.for_ranges((count + kPiece - 1) / kPiece, kPiece / 4, [=](int64_t first, int64_t last) {
    for (int64_t i = first * kPiece, end = std::min(last * kPiece, count); i < end; ++i) flipped[i] = bytes[i] ^ 128;
  });
}

}  // namespace loadstone
