#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "gpu/kernels/product.h"
#include "ops/nn/attributes.h"
#include "ops/nn/product_layout.h"
#include "ops/quantized/low_bit_weights.h"
#include "ops/shapes.h"

namespace loadstone::gpu {
namespace {

RightLayout layout_of_matrix(int64_t depth, int64_t columns, bool is_transposed) {
  return {{1, depth, 1, columns}, {0, is_transposed ? 1 : columns, depth * columns, is_transposed ? depth : 1}};
}

// NumPy's matmul of inputs 0 and 1.
class MatrixProduct {
 public:
  MatrixProduct(RightMatrix right, bool is_transposed) : right_(std::move(right)), is_transposed_(is_transposed) {}

  MatrixProduct(LoadContext& load, bool is_transposed) : is_transposed_(is_transposed) {
    const Constant* weight = load.node.constant_input(1);
    if (weight == nullptr || weight->shape().rank() != 2 || weight->size() == 0) return;
    const Shape& shape = weight->shape();
    right_ = RightMatrix::of_floats(
        load, is_transposed ? "transposed matrix" : "matrix",
        layout_of_matrix(shape[is_transposed ? 1 : 0], shape[is_transposed ? 0 : 1], is_transposed),
        RightMatrix::Order::Depth);
  }

  ProductLayout layout_of(const Shape& left, const Shape& right) const {
    return ProductLayout::of(left, right, is_transposed_);
  }

  void run(KernelContext& context, const ProductLayout& layout, const Destination& destination,
           bool left_is_transposed = false) const {
    Product product = {.window = left_is_transposed ? window_of_matrix(1, layout.rows, layout.columns)
                                                    : window_of_matrix(layout.depth, 1, layout.columns),
                       .rows = layout.rows,
                       .batch = layout.batch,
                       .left_steps = layout.left_steps,
                       .right_steps = layout.right_steps,
                       .output_steps = strides_of(layout.batch)};
    for (int64_t& step : product.left_steps) step *= layout.depth;
    for (int64_t& step : product.output_steps) step *= layout.rows * layout.columns;
    for (const RightSlice& slice :
         right_.slices(context, layout_of_matrix(layout.depth, layout.columns, is_transposed_)))
      multiply(context, product, slice, destination);
  }

 private:
  RightMatrix right_;
  bool is_transposed_;
};

Kernel load_matmul(LoadContext& load) {
  const auto& attributes = attributes_of<ProductAttributes>(load.op);
  return [product = MatrixProduct(load, attributes.right_transposed),
          activation = attributes.activation](KernelContext& context) {
    const ProductLayout layout = product.layout_of(context.input(0).shape(), context.input(1).shape());
    with_epilogue(context, layout.result, activation,
                  [&](const Destination& destination) { product.run(context, layout, destination); });
  };
}

Kernel load_gemm(LoadContext& load) {
  const auto& attributes = attributes_of<ProductAttributes>(load.op);
  return [product = MatrixProduct(load, attributes.right_transposed), transposes = attributes.left_transposed,
          alpha = attributes.alpha, beta = attributes.beta](KernelContext& context) {
    const Shape& left = context.input(0).shape();
    const ProductLayout layout =
        product.layout_of(transposes ? Shape{left[1], left[0]} : left, context.input(1).shape());
    const bool adds = context.has_input(2) && beta != 0;
    if (!adds && alpha == 1) return product.run(context, layout, {context.output_memory(0)}, transposes);
    const View alone = scratch_view(context, layout.result);
    product.run(context, layout, {alone.memory}, transposes);
    map(context, {alone, adds ? input_view(context, 2) : View::dense(Memory::kNothing, {})},
        {{shader::kAffine, {0}, alpha}, {shader::kAffine, {1}, beta}, {shader::kAdd, {~0, ~1}}},
        output_view(context, 0));
  };
}

Kernel load_low_bit_matmul(LoadContext& load) {
  const auto& sizes = attributes_of<LowBitAttributes>(load.op);
  return [product = MatrixProduct(RightMatrix::of_codes(load, sizes), false), &sizes](KernelContext& context) {
    Destination destination = {context.output_memory(0)};
    if (context.has_input(LowBitAttributes::kBias)) destination.bias = context.input_memory(LowBitAttributes::kBias);
    product.run(context, product.layout_of(context.input(0).shape(), {sizes.depth, sizes.columns}), destination);
  };
}

// The CPU says what is wrong with weights that do not fit.
std::string refusal_of_codes(const Node& node, const Operator& op) {
  using enum LowBitAttributes::Input;
  const auto& sizes = attributes_of<LowBitAttributes>(op);
  if (sizes.bits != 4 && sizes.bits != 8) return "its weights do not have 4 or 8 bits";
  if (node.input(kGroups) != nullptr) return "it has g_idx";
  for (const int input : {kCodes, kScales, kZeroPoints}) {
    if (node.input(input) == nullptr) continue;
    const Constant* weight = node.constant_input(input);
    if (weight == nullptr) return "its weights are not constant";
    const bool is_coded = weight->type() == ElementType::Uint8;
    const int64_t per_column = input == kCodes ? sizes.blocks * (sizes.block_size / 8 * sizes.bits)
                               : is_coded      ? ceil_div<int64_t>(sizes.blocks * sizes.bits, 8)
                                               : sizes.blocks;
    const bool has_right_type = is_coded ? input != kScales : input != kCodes && kFloats.has(weight->type());
    if (!has_right_type || weight->size() == 0 || weight->size() != checked_multiply(per_column, sizes.columns))
      return "its weights do not fit its attributes";
  }
  return "";
}

std::string refusal_of_gemm(const Node& node, const Operator& op) {
  const auto& attributes = attributes_of<ProductAttributes>(op);
  const bool may_be_stack = attributes.any_left_rank && node.inputs[0]->rank() != 2;
  return may_be_stack && attributes.left_transposed ? "it transposes a stack of matrices" : "";
}

}  // namespace

void add_matmul_kernels(KernelSet& kernels) {
  for (const char* name : {"MatMul", "loadstone.MatMul"}) kernels.add(name, load_matmul).multiplies({0, 1}).slices({1});
  kernels.add("Gemm", load_gemm).multiplies({0, 1}).slices({1}).unless(refusal_of_gemm);
}

void add_low_bit_kernel(KernelSet& kernels) {
  kernels.add("com.microsoft.MatMulNBits", load_low_bit_matmul)
      .multiplies({0})
      .slices({LowBitAttributes::kCodes})
      .integers_in({LowBitAttributes::kCodes, LowBitAttributes::kZeroPoints})
      .unless(refusal_of_codes);
}

}  // namespace loadstone::gpu
