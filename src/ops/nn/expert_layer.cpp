#include "ops/nn/expert_layer.h"

#include "base/arithmetic.h"
#include "base/copy.h"
#include "kernels/code_product.h"
#include "kernels/dispatch.h"
#include "ops/nn/empty_operands.h"
#include "ops/quantized/quantization.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

constexpr int64_t kFewExpertRows = 8;

enum ExpertPart : size_t { kExpertCodes, kExpertScales, kExpertZeroPoints };

int input_of(const ExpertLayer::Inputs& inputs, size_t part) {
  return std::array{inputs.weights, inputs.scales, inputs.zero_points}[part];
}

}  // namespace

int64_t ExpertLayer::depth(const Operands& operands) const {
  const Tensor& weights = operands.input(inputs_.weights);
  if (weights.rank() != 3 || weights.size() == 0)
    fail_argument("input {} is {}, but must be a matrix for each expert.", inputs_.weights, weights);
  return depth_of(weights.shape());
}

void ExpertLayer::check_part(const Tensor& given, size_t part, const Shape& weights) const {
  const int64_t blocks = block_size_ > 0 ? ceil_div(depth_of(weights), block_size_) : 1;
  const int64_t count = part == kExpertCodes    ? weights.product(1, 3)
                        : part == kExpertScales ? weights[1] * blocks
                        : block_size_ > 0       ? weights[1] * ceil_div<int64_t>(blocks * bits_, 8)
                                                : ceil_div<int64_t>(weights[1] * bits_, 8);
  const TypeSet types = part == kExpertScales ? kHalves | kFloat32 : TypeSet{ElementType::Uint8};
  if (!types.has(given.type()) || given.size() != weights[0] * count)
    fail_argument("input {} is {}, but must be {} with {} elements for each of {} experts.", input_of(inputs_, part),
                  given, types, count, weights[0]);
}

void ExpertLayer::check(const Operands& operands, int64_t experts, int64_t columns, int64_t depth) const {
  const Tensor& weights = bits_ > 0 ? operands.input(inputs_.weights) : operands.input_like_first(inputs_.weights);
  require_shape(weights, message("input {}", inputs_.weights),
                {experts, columns, bits_ > 0 ? ceil_div<int64_t>(depth * bits_, 8) : depth});
  if (this->depth(operands) != depth)
    fail_argument("rows of {} codes of {} bits do not fill whole bytes.", depth, bits_);
  if (operands.has_input(inputs_.bias))
    require_shape(operands.input_like_first(inputs_.bias), "a bias", {experts, columns});
  if (bits_ == 0) return;
  if (!operands.has_input(inputs_.scales)) fail_argument("input {} needs its scales.", inputs_.weights);
  for (size_t part = 0; part < packed_.size(); ++part) {
    if (operands.has_input(input_of(inputs_, part)))
      check_part(operands.input(input_of(inputs_, part)), part, weights.shape());
  }
}

Tensor ExpertLayer::packed_part(const Threads& threads, const Tensor& given, size_t part, const Shape& weights) const {
  const int64_t columns = weights[1];
  const int64_t blocks = ceil_div(depth_of(weights), kernel_block());
  const int64_t count = part == kExpertCodes ? blocks * kernel_block() * bits_ / 32 : blocks;
  const ElementType type = std::array{ElementType::Uint32, ElementType::Float32, ElementType::Uint8}[part];
  const Tensor source = part == kExpertScales ? given.cast(ElementType::Float32) : given;
  const int64_t share = source.size() / weights[0];
  Tensor rows(type, {columns, count});
  fill_with_zeros(rows);
  Tensor all(type, {weights[0], round_up<int64_t>(columns, kernels::table().panel_width) * count});
  for (int64_t expert = 0; expert < weights[0]; ++expert) {
    for (int64_t column = 0; column < columns; ++column) {
      if (part == kExpertCodes) {
        std::copy_n(source.data() + expert * share + column * weights[2], weights[2], rows.data() + column * count * 4);
        continue;
      }
      const int64_t step = part == kExpertScales ? blocks : share / columns * 8 / bits_;
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t index = block_size_ > 0 ? column * step + block : column;
        if (part == kExpertScales) {
          rows.data<float>()[column * blocks + block] = source.data<float>()[expert * share + index];
        } else {
          rows.data<uint8_t>()[column * blocks + block] =
              static_cast<uint8_t>(code_at(source.data() + expert * share, bits_, index));
        }
      }
    }
    const Tensor panels = kernels::pack_by_panel(kernels::table(), threads, type, rows.data(), columns, count);
    std::copy_n(panels.data(), panels.byte_size(), all.data() + static_cast<size_t>(expert) * panels.byte_size());
  }
  return all;
}

void ExpertLayer::pack(Packing& packing) {
  if (bits_ == 0) return projection_.pack(packing);
  const Constant* codes = packing.constant(inputs_.weights);
  if (!is_worth_packing(codes) || codes->shape().rank() != 3) return;
  const Shape shape = codes->shape();
  for (size_t part = 0; part < packed_.size(); ++part) {
    Constant* weight = packing.constant(input_of(inputs_, part));
    if (weight == nullptr) continue;
    const Tensor given = Tensor::borrow(weight->type(), weight->shape(), weight->bytes());
    check_part(given, part, shape);
    packed_[part] = packing.take(
        input_of(inputs_, part),
        message("part {} of {} experts in blocks of {} x {} bits", part, shape, block_size_, bits_),
        [&] { return packed_part(packing.threads(), part == kExpertScales ? weight->tensor() : given, part, shape); });
  }
}

ExpertLayer::Packed ExpertLayer::packed(const Context& context) const {
  if (bits_ == 0) return {projection_.matrices(context)};
  Packed parts = packed_;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (const Tensor* given = context.optional_input(input_of(inputs_, part));
        given != nullptr && parts[part].size() == 0)
      parts[part] = packed_part(context.threads(), *given, part, context.input(inputs_.weights).shape());
  }
  return parts;
}

int64_t ExpertLayer::scratch_size(const Planning& plan, int64_t rows) const {
  int64_t most = 0;
  // An expert may get any number of rows, and few of them take another kernel.
  for (int64_t count = 1; bits_ > 0 && count <= rows;
       count = count < kFewExpertRows || count == rows ? count + 1 : rows) {
    most = std::max(most,
                    kernels::code_product_scratch_size(kernels::table(), sizes_of(plan, count), plan.thread_count()));
  }
  return most;
}

kernels::CodeProduct ExpertLayer::sizes_of(const Operands& operands, int64_t rows) const {
  return {.rows = rows,
          .depth = depth(operands),
          .first_panel = {.bits = bits_, .block_size = kernel_block()},
          .blocks = ceil_div(depth(operands), kernel_block()),
          .columns = operands.input(inputs_.weights).shape()[1]};
}

void ExpertLayer::apply(const Context& context, const Packed& packed, int64_t expert, const float* left, int64_t rows,
                        float* result, float* scratch) const {
  const int64_t columns = context.input(inputs_.weights).shape()[1];
  const float* bias =
      context.has_input(inputs_.bias) ? context.input(inputs_.bias).data<float>() + expert * columns : nullptr;
  if (bits_ == 0) {
    projection_.apply(context, packed[0], expert, left, rows, result, columns);
    for (int64_t row = 0; row < rows && bias != nullptr; ++row) {
      for (int64_t i = 0; i < columns; ++i) result[row * columns + i] += bias[i];
    }
    return;
  }
  const auto start = [&](size_t part) { return expert * packed[part].shape()[1]; };
  kernels::CodeProduct product = sizes_of(context, rows);
  product.left = left;
  product.first_panel = {packed[kExpertCodes].data<uint32_t>() + start(kExpertCodes), bits_, kernel_block(),
                         packed[kExpertScales].data<float>() + start(kExpertScales),
                         packed[kExpertZeroPoints].size() > 0
                             ? packed[kExpertZeroPoints].data<uint8_t>() + start(kExpertZeroPoints)
                             : nullptr};
  product.bias = bias;
  product.output = result;
  kernels::multiply(kernels::table(), kernels::integer_table(), context.threads(), product, scratch);
}

}  // namespace loadstone
