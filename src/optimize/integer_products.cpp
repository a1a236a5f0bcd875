// Products of dequantized bytes become integer products, which then take in the scaling and bias after them.
#include <cmath>

#include "base/strings.h"
#include "ops/quantized/integer_epilogue.h"
#include "ops/shapes.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"
#include "optimize/quantized_values.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

// Whether the bytes have one scale, or are constant and have one for each entry of this axis.
bool is_scaled_by_column(const Node* dequantizer, int64_t axis) {
  if (quantization_of(dequantizer)) return true;
  const Constant* bytes = dequantizer != nullptr ? dequantizer->constant_input(0) : nullptr;
  if (bytes == nullptr || !kBytes.has(bytes->type()) || dequantizer->attributes.integer("block_size", 0) != 0)
    return false;
  const int64_t given = dequantizer->attributes.integer("axis", 1);
  return axis >= 0 && axis < bytes->shape().rank() && (given == axis || given == axis - bytes->shape().rank()) &&
         dequantizer->constant_input(1)->shape() == Shape{bytes->shape()[axis]};
}

bool is_constant_vector(const Variable* value, const Constant* weights, int64_t axis) {
  return value->constant && value->type() == ElementType::Float32 && weights != nullptr &&
         axis < weights->shape().rank() && value->constant->shape() == Shape{weights->shape()[axis]};
}

// Any other attribute could have a meaning for the fused node.
Attributes attributes_for_integer_product(const Node& product) {
  const std::string_view kept =
      product.is("Conv") ? "auto_pad|dilations|group|kernel_shape|pads|strides" : "alpha|transB";
  Attributes attributes;
  for (const auto& [name, value] : product.attributes.entries()) {
    if (matches(name, kept)) attributes.set(name, value);
  }
  return attributes;
}

bool is_too_deep_for_int32(const Shape& shape, bool depth_comes_last) {
  if (shape.rank() == 0) return false;
  const int64_t depth =
      depth_comes_last ? shape.product(1, shape.rank()) : shape[std::max<int64_t>(shape.rank() - 2, 0)];
  return depth > kernels::kDeepestInt32Sum;
}

// The fused node multiplies the scales first. That must not overflow or lose digits where the float product would not.
bool can_merge_scales(float left, const Tensor& right_scales, float alpha) {
  const auto is_moderate = [](float scale) { return std::isnormal(scale) && std::fabs(scale) < kLargestMergedScale; };
  return is_moderate(alpha * left) && std::ranges::all_of(right_scales.elements<float>(), [&](float right) {
           return right == 0 || (std::fabs(right) < kLargestMergedScale && is_moderate(alpha * left * right));
         });
}

bool make_integer_product(const Match& match) {
  const Node& root = match.root();
  const Node* left = dequantizer_of(root.inputs[0]);
  const Node* right = dequantizer_of(root.inputs[1]);
  const bool transposed = root.attributes.flag("transB", false);
  const int64_t right_rank = right != nullptr ? right->inputs[0]->rank() : 0;
  const int64_t column_axis = root.is("Conv") || transposed ? 0 : right_rank > 1 ? right_rank - 1 : -1;
  const std::optional<Quantization> input = quantization_of(left);
  if (!input || !is_scaled_by_column(right, column_axis) || (root.is("Gemm") && right_rank != 2)) return false;
  if (root.attributes.flag("transA", false) || root.attributes.real("beta", 1) != 1) return false;
  if (root.input(2) != nullptr && !is_constant_vector(root.inputs[2], right->constant_input(0), column_axis))
    return false;
  if (!can_merge_scales(input->scale, right->constant_input(1)->tensor(), root.attributes.real("alpha", 1)))
    return false;

  Node product = make_node(root.is("Conv") ? "IntegerConv" : "IntegerMatMul",
                           {left->inputs[0], right->inputs[0], left->input(2), right->input(2), left->inputs[1],
                            right->inputs[1], root.input(2)},
                           attributes_for_integer_product(root));
  product.domain = kFusedDomain;
  return match.replace_with(std::move(product));
}

int64_t column_axis_of(const Node& product) { return product.attributes.flag("transB", false) ? 0 : 1; }

// What dynamic quantization writes: Cast(product) * (the input's scale * the weights' scale).
bool absorb_scales(const Match& match) {
  Node product = copy_of(match.node("product"));
  if (product.input(kLeftScale) != nullptr || match.node("cast").attributes.element_type("to") != ElementType::Float32)
    return false;
  // The model's own sums are int32, and may wrap around. The fused node's would not.
  const Constant* weights = product.constant_input(kRightFactor);
  if (weights == nullptr ||
      is_too_deep_for_int32(weights->shape(), product.op_type == "IntegerConv" || column_axis_of(product) == 0))
    return false;
  const Node* origin = match["left"]->producer;
  const bool is_scalar =
      (origin != nullptr && origin->is("DynamicQuantizeLinear", "") && origin->outputs[1] == match["left"]) ||
      (match["left"]->rank() == 0 && match["left"]->type() == ElementType::Float32);
  const bool by_column = product.op_type == "IntegerMatMul" && product.inputs[kRightFactor]->rank() == 2 &&
                         is_constant_vector(match["right"], weights, column_axis_of(product));
  if (!is_scalar || (match["right"]->rank() != 0 && !by_column)) return false;
  product.inputs.resize(kIntegerInputCount);
  product.inputs[kLeftScale] = match["left"];
  product.inputs[kRightScale] = match["right"];
  return match.replace_with(std::move(product));
}

bool absorb_integer_bias(const Match& match) {
  Node product = copy_of(match.node("product"));
  if (!has_float_result(product) || product.input(kIntegerBias) != nullptr || product.attributes.has("activation"))
    return false;
  if (product.inputs[kRightFactor]->rank() != 2 ||
      !is_constant_vector(match["bias"], product.constant_input(kRightFactor), column_axis_of(product)))
    return false;
  product.inputs.resize(kIntegerInputCount);
  product.inputs[kIntegerBias] = match["bias"];
  return match.replace_with(std::move(product));
}

}  // namespace

bool has_float_result(const Node& product) {
  if (product.op_type != "IntegerMatMul" && product.op_type != "IntegerConv") return true;
  return product.input(kLeftScale) != nullptr && product.input(kOutputScale) == nullptr &&
         product.inputs[kRightScale]->type() == ElementType::Float32;
}

RewriteCounts use_integer_products(Graph& graph, const Registry& /*registry*/) {
  const Pattern product = one_of({fused_op("IntegerMatMul", {}), fused_op("IntegerConv", {})}).named("product");
  const Pattern cast = op("Cast", {product}).open().named("cast");
  const std::vector<Rule> rules = {
      {"product", one_of({op("Conv", {}).open(), op("MatMul", {any(""), any("")}), op("Gemm", {}).open()}),
       make_integer_product},
      {"scales", op("Mul", {cast, op("Mul", {any("left"), weight("right")})}), absorb_scales},
      {"bias", op("Add", {fused_op("IntegerMatMul", {}).named("product"), weight("bias")}), absorb_integer_bias},
  };
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
