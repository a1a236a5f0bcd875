#include "ops/nn/byte_projection.h"

#include <array>

#include "kernels/dispatch.h"
#include "ops/nn/empty_operands.h"
#include "ops/shapes.h"

namespace loadstone {

void ByteProjection::pack(Packing& packing) {
  const Constant* weight = packing.constant(input_);
  if (!is_worth_packing(weight) || !kBytes.has(weight->type()) || weight->shape().rank() != 3) return;
  packed_ = packing.take(input_, "bytes by direction", [&] {
    return packed(packing.threads(), Tensor::borrow(weight->type(), weight->shape(), weight->bytes()));
  });
}

void ByteProjection::check(const Planning& plan, std::string_view role, const Shape& shape) const {
  require_shape(plan.input(input_, kBytes), role, shape);
  plan.input(scales_, kFloat32);
  plan.input(scales_ + 1, {plan.input(input_).type()});
  for (const int input : {scales_, scales_ + 1}) {
    if (plan.input(input).size() != shape[0])
      require_shape(plan.input(input), message("a scale or zero point of {}", role), {shape[0], shape[2]});
  }
}

Tensor ByteProjection::matrices(const Context& context) const {
  return packed_.type() != ElementType::Undefined ? packed_ : packed(context.threads(), context.input(input_));
}

Tensor ByteProjection::packed(const Threads& threads, const Tensor& weights) {
  const Shape& shape = weights.shape();
  const kernels::IntegerLayout layout = {1, shape[1], shape[2]};
  Tensor result(ElementType::Uint8, {shape[0], kernels::packed_bytes(kernels::integer_table(), layout)});
  for (int64_t i = 0; i < shape[0]; ++i) {
    kernels::pack(kernels::integer_table(), threads, layout,
                  {weights.data() + i * shape[1] * shape[2], weights.type() == ElementType::Int8, shape[2], 1},
                  result.data() + i * result.shape()[1]);
  }
  return result;
}

ByteProjection::Buffers ByteProjection::take_buffers(Scratch& scratch, int64_t left_size, int64_t gates) {
  return {scratch.take<uint8_t>(checked_add(left_size, kernels::kIntegerOverread)), scratch.take<int32_t>(gates),
          scratch.take<int32_t>(gates), scratch.take<float>(gates), scratch.take<float>(gates)};
}

void ByteProjection::apply(const Context& context, const Tensor& matrices, int64_t direction, const float* left,
                           int64_t rows, int64_t counted, float* result, const Buffers& buffers) const {
  const kernels::IntegerTable& table = kernels::integer_table();
  const Tensor& weights = context.input(input_);
  const kernels::IntegerLayout layout = {1, weights.shape()[1], weights.shape()[2]};
  const int64_t gates = layout.columns;

  std::array<float, 2> bounds{};
  table.widen_bounds(left, counted, bounds.data());
  const float scale = bounds[1] > bounds[0] ? (bounds[1] - bounds[0]) / 255 : 1;
  uint8_t zero = 0;
  table.quantize(bounds.data(), -scale, {}, &zero, 1);
  table.quantize(left, scale, {zero}, buffers.left, rows * layout.depth());

  const auto spread = [&]<class T, class Wide>(const Tensor& values, const T* data, Wide* target) {
    values.size() == weights.shape()[0] ? std::fill_n(target, gates, data[direction])
                                        : std::copy_n(data + direction * gates, gates, target);
  };
  const Tensor& zero_points = context.input(scales_ + 1);
  const bool is_signed = weights.type() == ElementType::Int8;
  is_signed ? spread(zero_points, zero_points.data<int8_t>(), buffers.zero_points)
            : spread(zero_points, zero_points.data<uint8_t>(), buffers.zero_points);
  spread(context.input(scales_), context.input(scales_).data<float>(), buffers.scales);
  for (int64_t i = 0; i < gates; ++i) buffers.scales[i] *= scale;
  std::fill_n(buffers.zeros, gates, 0.0F);
  const std::byte* matrix = matrices.data() + direction * matrices.shape()[1];
  std::fill_n(buffers.offsets, gates, 0);
  const bool has_zero_points =
      kernels::add_zero_point_terms(table, layout, matrix, is_signed, zero, buffers.zero_points, buffers.offsets);

  const kernels::RowLevel level = {rows, layout.depth()};
  const int64_t segment = 0;
  kernels::multiply(table, context.threads(),
                    {.left = buffers.left,
                     .rows = {&level, 1},
                     .segments = &segment,
                     .layout = layout,
                     .packed_right = matrix,
                     .output = result,
                     .output_stride = gates,
                     .epilogue = {.result = kernels::IntegerEpilogue::Result::Float,
                                  .offsets = buffers.offsets,
                                  .right_zero_points = has_zero_points ? buffers.zero_points : nullptr,
                                  .left_zero_point = zero,
                                  .scales = buffers.scales,
                                  .bias = buffers.zeros}});
}

}  // namespace loadstone
