#include "base/arithmetic.h"
#include "ops/nn/fused_steps.h"
#include "ops/nn/product_layout.h"
#include "ops/shapes.h"
#include "vulkan/kernels/passes.h"
#include "vulkan/kernels/product.h"

namespace loadstone::vulkan {
namespace {

RightLayout layout_of_matrix(int64_t depth, int64_t columns, bool is_transposed) {
  return {{1, depth, 1, columns}, {0, is_transposed ? 1 : columns, depth * columns, is_transposed ? depth : 1}};
}

// NumPy's matmul of inputs 0 and 1.
class MatrixProduct {
 public:
  MatrixProduct(RightMatrix right, bool is_transposed) : right_(std::move(right)), is_transposed_(is_transposed) {}

  MatrixProduct(Loading& loading, bool is_transposed) : is_transposed_(is_transposed) {
    const Constant* weight = loading.node.constant_input(1);
    if (weight == nullptr || weight->shape().rank() != 2 || weight->size() == 0) return;
    const Shape& shape = weight->shape();
    right_ = RightMatrix::of_floats(
        loading, is_transposed ? "transposed matrix" : "matrix",
        layout_of_matrix(shape[is_transposed ? 1 : 0], shape[is_transposed ? 0 : 1], is_transposed), true);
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

Kernel load_matmul(Loading& loading) {
  const Node& node = loading.node;
  return [product = MatrixProduct(loading, node.domain == kFusedDomain && node.attributes.flag("transB", false)),
          activation = fused_activation_of(node)](KernelContext& context) {
    const ProductLayout layout = product.layout_of(context.input(0).shape(), context.input(1).shape());
    with_after_steps(context, layout.result, activation,
                     [&](const Destination& destination) { product.run(context, layout, destination); });
  };
}

Kernel load_gemm(Loading& loading) {
  const Attributes& attributes = loading.node.attributes;
  return [product = MatrixProduct(loading, attributes.flag("transB", false)),
          transposes = attributes.flag("transA", false), alpha = attributes.real("alpha", 1),
          beta = attributes.real("beta", 1)](KernelContext& context) {
    const Shape& left = context.input(0).shape();
    const ProductLayout layout =
        product.layout_of(transposes ? Shape{left[1], left[0]} : left, context.input(1).shape());
    const bool adds = context.has_input(2) && beta != 0;
    if (!adds && alpha == 1) return product.run(context, layout, {context.output_memory(0)}, transposes);
    const View alone = scratch_view(context, layout.result);
    product.run(context, layout, {alone.memory}, transposes);
    map(context, {alone, adds ? input_view(context, 2) : View::dense(Script::kNothing, {})},
        {{shader::kAffine, {0}, alpha}, {shader::kAffine, {1}, beta}, {shader::kAdd, {~0, ~1}}},
        output_view(context, 0));
  };
}

enum NibbleInput : int { kCodes = 1, kBlockScales, kZeroPoints, kBlockNumbers, kNibbleBias };

struct NibbleSizes {
  explicit NibbleSizes(const Node& node)
      : depth(node.attributes.bounded("K", std::nullopt, 0)),
        columns(node.attributes.bounded("N", std::nullopt, 0)),
        block_size(node.attributes.bounded("block_size", std::nullopt, 16)) {}

  int64_t depth, columns, block_size;
};

Kernel load_nibble_matmul(Loading& loading) {
  const NibbleSizes sizes(loading.node);
  return
      [product = MatrixProduct(RightMatrix::of_nibbles(loading, sizes.depth, sizes.columns, sizes.block_size), false),
       sizes](KernelContext& context) {
        Destination destination = {context.output_memory(0)};
        if (context.has_input(kNibbleBias)) destination.bias = context.input_memory(kNibbleBias);
        product.run(context, product.layout_of(context.input(0).shape(), {sizes.depth, sizes.columns}), destination);
      };
}

// The CPU says what is wrong with weights that do not fit.
std::string refusal_of_nibbles(const Node& node) {
  if (node.attributes.integer("bits", 4) != 4) return "its weights do not have 4 bits";
  if (node.input(kBlockNumbers) != nullptr) return "it has g_idx";
  const NibbleSizes sizes(node);
  const int64_t blocks = ceil_div(sizes.depth, sizes.block_size);
  for (const int input : {kCodes, kBlockScales, kZeroPoints}) {
    if (node.input(input) == nullptr) continue;
    const Constant* weight = node.constant_input(input);
    if (weight == nullptr) return "its weights are not constant";
    const bool is_coded = weight->type() == ElementType::Uint8;
    const int64_t per_column = input == kCodes ? blocks * sizes.block_size / 2
                               : is_coded      ? ceil_div<int64_t>(blocks, 2)
                                               : blocks;
    const bool has_right_type = is_coded ? input != kBlockScales : input != kCodes && kFloats.has(weight->type());
    if (!has_right_type || weight->size() == 0 || weight->size() != checked_multiply(per_column, sizes.columns))
      return "its weights do not fit its attributes";
  }
  return "";
}

}  // namespace

void add_matmul_kernels(KernelSet& kernels) {
  for (const char* name : {"MatMul", "loadstone.MatMul"}) kernels.add(name, load_matmul).heavy().slices({1});
  kernels.add("Gemm", load_gemm).heavy().slices({1}).unless([](const Node& node) {
    const bool may_be_stack = node.opset >= 29 && node.inputs[0]->rank() != 2;
    return may_be_stack && node.attributes.flag("transA", false) ? "it transposes a stack of matrices" : "";
  });
  kernels.add("com.microsoft.MatMulNBits", load_nibble_matmul)
      .heavy()
      .slices({kCodes})
      .integers_in({kCodes, kZeroPoints})
      .unless(refusal_of_nibbles);
}

}  // namespace loadstone::vulkan
