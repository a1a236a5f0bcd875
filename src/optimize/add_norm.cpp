// A residual that no product has taken, moved into the norm after it. The sum may have other readers, so this is no
// rule for the matcher: the fused node still gives it.
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

bool is_constant_row(const Variable* input) {
  return input == nullptr || (input->constant && input->type() == ElementType::Float32 && input->rank() == 1);
}

bool can_take_its_sum(const Node& norm) {
  if (!norm.is("LayerNormalization") && !norm.is("RMSNormalization") && !norm.is("SimplifiedLayerNormalization"))
    return false;
  const Variable& sum = *norm.inputs[0];
  return sum.producer != nullptr && sum.producer->is("Add") && !sum.producer->attributes.has("broadcast") &&
         sum.type() == ElementType::Float32 && sum.is_last_axis(norm.attributes.integer("axis", -1)) &&
         norm.outputs.size() == 1 && is_constant_row(norm.inputs[1]) && is_constant_row(norm.input(2)) &&
         norm.inputs[1]->constant->size() > 1;
}

}  // namespace

RewriteCounts fuse_sums_into_norms(Graph& graph, const Registry& /*registry*/) {
  RewriteCounts counts;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& norm = *next++;
    if (!can_take_its_sum(norm)) continue;
    Variable* sum = norm.inputs[0];
    Node& add = *sum->producer;
    Node fused = make_node(
        "AddNorm", {add.inputs[0], norm.inputs[1], norm.input(2), add.inputs[1]},
        {{"centred", int64_t{norm.is("LayerNormalization")}}, {"epsilon", norm.attributes.real("epsilon", 1e-5F)}});
    fused.domain = kFusedDomain;
    inherit_name(fused, norm);
    fused.outputs = norm.outputs;
    if (sum->readers.size() > 1 || sum->output_uses > 0)
      fused.outputs.insert(fused.outputs.end(), {nullptr, nullptr, sum});
    sum->hint.narrow_type = ElementType::Undefined;
    graph.insert(std::move(fused), &add);
    graph.remove(norm);
    graph.remove(add);
    ++counts["add"];
  }
  return counts;
}

}  // namespace loadstone::passes
