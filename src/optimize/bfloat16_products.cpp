// Marks the products that the CPU may compute from bfloat16 factors.
#include "ops/nn/product_precision.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

bool has_constant_matrix(const Node& node) {
  return (node.is("MatMul") || node.is("Gemm") || node.is("MatMul", kFusedDomain)) && node.constant_input(1) != nullptr;
}

bool is_bfloat16_in_model(const Node& product) {
  const Constant* weight = product.constant_input(1)->narrow_form();
  return weight != nullptr && weight->type() == ElementType::Bfloat16 &&
         product.inputs[0]->hint.narrow_type == ElementType::Bfloat16;
}

}  // namespace

RewriteCounts mark_bfloat16_products(Graph& graph, const Registry& /*registry*/) {
  RewriteCounts counts;
  for (Node& node : graph.nodes) {
    if (!has_constant_matrix(node) || !is_bfloat16_in_model(node)) continue;
    node.attributes.set(kProductPrecisionAttribute, static_cast<int64_t>(ProductPrecision::Bfloat16OfModel));
    ++counts["of-model"];
  }
  return counts;
}

RewriteCounts request_bfloat16_products(Graph& graph, const Registry& /*registry*/) {
  RewriteCounts counts;
  for (Node& node : graph.nodes) {
    if (!has_constant_matrix(node) && !node.is("Attention", kFusedDomain)) continue;
    node.attributes.set(kProductPrecisionAttribute, static_cast<int64_t>(ProductPrecision::Bfloat16Requested));
    ++counts["requested"];
  }
  return counts;
}

}  // namespace loadstone::passes
