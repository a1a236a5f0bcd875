#include "ops/nn/projection.h"

#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "kernels/typed_table.h"
#include "ops/nn/empty_operands.h"

namespace loadstone {

void Projection::pack(Packing& packing) {
  const Constant* narrow = packing.narrow_weight(input_);
  const Constant* weight = narrow != nullptr ? narrow : packing.weight(input_);
  if (!is_worth_packing(weight) || weight->shape().rank() != 3) return;
  const Shape& shape = weight->shape();
  if (kernels::is_packed_by_columns(kernels::table(), shape[2], gates_ * (shape[1] / all_gates_)))
    weight = packing.weight(input_);
  if (weight == nullptr) return;
  packed_ = packing.take(input_, message("{} of {} gates, from {}", gates_, all_gates_, first_gate_), [&] {
    return packed(packing.threads(), Tensor::borrow(weight->type(), shape, weight->bytes()));
  });
}

Tensor Projection::matrices(const Context& context) const {
  const Tensor& given = context.input(input_);
  if (given.type() == ElementType::Float64) return given;
  return packed_.type() != ElementType::Undefined ? packed_ : packed(context.threads(), given);
}

Tensor Projection::packed(const Threads& threads, const Tensor& weights) const {
  const Shape& shape = weights.shape();
  const int64_t element_bytes = bits_of(weights.type()) / 8;
  const int64_t hidden = shape[1] / all_gates_;
  Tensor result(weights.type(), {shape[0], kernels::packed_size(kernels::table(), shape[2], gates_ * hidden)});
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t offset = (i * shape[1] + first_gate_ * hidden) * shape[2] * element_bytes;
    kernels::pack(kernels::table(), threads,
                  {weights.data() + offset, shape[2], gates_ * hidden, shape[2], true, 1, format_of(weights.type())},
                  result.data() + i * result.shape()[1] * element_bytes);
  }
  return result;
}

template <class T>
void Projection::apply(const Context& context, const Tensor& matrices, int64_t direction, const T* left, int64_t rows,
                       T* result, int64_t result_stride) const {
  const Shape& shape = context.input(input_).shape();
  const int64_t hidden = shape[1] / all_gates_;
  const int64_t depth = shape[2];
  const int64_t start = direction * (matrices.size() / shape[0]);
  if constexpr (std::is_same_v<T, double>) {
    const T* matrix = matrices.data<T>() + start;
    context.threads().for_ranges(rows, gates_ * hidden * depth, [&](int64_t first, int64_t last) {
      kernels::typed_table().product(ElementType::Float64)({left + first * depth,
                                                            {depth, 1},
                                                            matrix + first_gate_ * hidden * depth,
                                                            {1, depth},
                                                            last - first,
                                                            depth,
                                                            gates_ * hidden,
                                                            result + first * result_stride,
                                                            result_stride});
    });
  } else {
    const kernels::RowLevel level = {rows, depth};
    kernels::multiply(kernels::table(), context.threads(),
                      {.left = left,
                       .rows = {&level, 1},
                       .segment_depth = depth,
                       .packed_right = kernels::StoredFloats(matrices.data(), format_of(matrices.type())) + start,
                       .columns = gates_ * hidden,
                       .output = result,
                       .output_stride = result_stride});
  }
}

template void Projection::apply(const Context&, const Tensor&, int64_t, const float*, int64_t, float*, int64_t) const;
template void Projection::apply(const Context&, const Tensor&, int64_t, const double*, int64_t, double*, int64_t) const;

}  // namespace loadstone
