// ONNX Runtime's gates and mixes of residual streams, from recent language models. They compute in float32.
#include <cmath>

#include "ops/expansion.h"
#include "ops/families.h"

namespace loadstone {
namespace {

Variable* wide_input(Expansion& e, size_t index) { return e.widen(e.input(index)); }

void give_like_input(Expansion& e, size_t output, Variable* value) {
  if (e.wants(output)) e.give(output, e("CastLike", {value, e.input(0)}));
}

Variable* rms_norm(Expansion& e, Variable* value, Variable* scale) {
  return e("RMSNormalization", {value, scale}, {{"epsilon", e.attributes().real("epsilon", 1e-5F)}});
}

// Input 0 as [...][branch][feature].
Variable* branches_of(Expansion& e) {
  const int64_t count = e.attributes().bounded("num_branches", 0, 0);
  Variable* streams = wide_input(e, 0);
  return count > 0 ? e.reshape(streams, {e.sizes_of(streams, 0, -1), e.integers({count, -1})}) : streams;
}

// It has one gate for each branch, or for each branch and feature.
Variable* gates_for(Expansion& e, size_t input, Variable* branches) {
  return e.reshape(wide_input(e, input), {e.sizes_of(branches, 0, -1), e.integers({-1})});
}

Variable* shaped_like_input(Expansion& e, Variable* value) { return e("Reshape", {value, e("Shape", {e.input(0)})}); }

void expand_branchwise_rms_norm(Expansion& e) {
  Variable* branches = branches_of(e);
  Variable* scale = e.input(1) != nullptr ? e.reshape(wide_input(e, 1), {e.integers({-1}), e.sizes_of(branches, -1)})
                                          : e.like(1, branches);
  give_like_input(e, 0, shaped_like_input(e, rms_norm(e, branches, scale)));
}

void expand_pre_mix(Expansion& e) {
  Variable* branches = branches_of(e);
  Variable* sum =
      e("ReduceSum", {e("Mul", {branches, gates_for(e, 1, branches)}), e.integers({-2})}, {{"keepdims", 0}});
  give_like_input(e, 0, e("Mul", {sum, e.like(e.attributes().real("reduction_scale", 1), sum)}));
}

void expand_post_mix(Expansion& e) {
  Variable* branches = branches_of(e);
  Variable* injected = e("Mul", {gates_for(e, 2, branches), e.unsqueeze(wide_input(e, 1), {-2})});
  if (e.input(3) != nullptr) branches = e("com.microsoft.FusedMatMul", {wide_input(e, 3), branches}, {{"transA", 1}});
  give_like_input(e, 0, shaped_like_input(e, e("Add", {branches, injected})));
}

void expand_engram_gate(Expansion& e) {
  enum Input { kKey, kQuery, kValue, kKeyScale, kQueryScale, kResultScale };
  Variable* products = e("Mul", {rms_norm(e, wide_input(e, kKey), wide_input(e, kKeyScale)),
                                 rms_norm(e, wide_input(e, kQuery), wide_input(e, kQueryScale))});
  Variable* features = e("CastLike", {e.size_of(products, -1), products});
  Variable* dot = e("Div", {e("ReduceSum", {products, e.integers({-1})}), e("Sqrt", {features})});
  Variable* root = e("Mul", {e("Sign", {dot}), e("Sqrt", {e("Max", {e("Abs", {dot}), e.like(1e-6, dot)})})});
  Variable* gated = e("Mul", {e("Sigmoid", {root}), e.unsqueeze(wide_input(e, kValue), {2})});
  give_like_input(e, 0, gated);
  if (!e.wants(1)) return;
  if (e.input(kResultScale) == nullptr) fail_graph("its second output needs conv_norm_scale.");
  give_like_input(e, 1, rms_norm(e, gated, wide_input(e, kResultScale)));
}

void expand_gated_add(Expansion& e) {
  Variable* gate = e.input(3) != nullptr ? e("Sigmoid", {e("MatMul", {e.input(2), e.input(3)})}) : e.input(2);
  e.give(e("Add", {e.input(0), e("Mul", {e.input(1), gate})}));
}

// It normalizes each run of as many features as the scale has.
void expand_gated_rms_norm(Expansion& e) {
  const bool is_sigmoid = e.attributes().choice<int>("activation", {"silu", "swish", "sigmoid"}) == 2;
  Variable* rows = e.reshape(wide_input(e, 0), {e.integers({-1}), e("Shape", {e.input(1)})});
  Variable* normalized = shaped_like_input(e, rms_norm(e, rows, wide_input(e, 1)));
  give_like_input(e, 0, e("Mul", {normalized, e(is_sigmoid ? "Sigmoid" : "Swish", {wide_input(e, 2)})}));
}

void expand_linear_attention_gate(Expansion& e) {
  give_like_input(e, 0, e("Mul", {e("Softplus", {e("Add", {wide_input(e, 0), e.input(1)})}), e.input(2)}));
  if (!e.wants(1)) return;
  if (e.input(3) == nullptr) fail_graph("its second output needs the input b.");
  e.give(1, e("Sigmoid", {e.input(3)}));
}

void expand_scaled_silu(Expansion& e) {
  Variable* x = wide_input(e, 0);
  Variable* scale = e.input(1) != nullptr ? wide_input(e, 1) : e.like(e.attributes().real("alpha", 1), x);
  give_like_input(e, 0, e("Swish", {e("Mul", {x, scale})}));
}

// `chosen` where the scores are among the greatest of their row, and otherwise `others`.
Variable* where_best(Expansion& e, Variable* scores, int64_t count, Variable* chosen, Variable* others) {
  Variable* best = e.several(2, "TopK", {scores, e.integers({count})}, {})[1];
  const auto flags = [&](Variable* like, bool value) {
    return e("Expand", {e.constant(Tensor::of<bool>({}, {value})), e("Shape", {like})});
  };
  return e("Where",
           {e("ScatterElements", {flags(scores, false), best, flags(best, true)}, {{"axis", 1}}), chosen, others});
}

// It picks the best groups of experts, and then the best experts in those.
void expand_group_router(Expansion& e) {
  Variable* logits = wide_input(e, 0);
  if (e.input(2) != nullptr) logits = e("Gemm", {logits, wide_input(e, 2)}, {{"transB", 1}});
  Variable* weights = e("Sigmoid", {e("Flatten", {logits}, {{"axis", -1}})});
  Variable* scores = e("Add", {weights, e.input(1)});
  e.give(1, scores);
  e.give(2, weights);
  if (!e.wants(0)) return;
  Variable* groups = e("Reshape", {scores, e.integers({0, e.attributes().bounded("n_group", 1, 1), -1})});
  Variable* counted = e("Min", {e.integers({e.attributes().bounded("group_topk", 2, 1)}), e.sizes_of(groups, -1)});
  Variable* merits = e("ReduceSum", {e("TopK", {groups, counted}), e.integers({2})}, {{"keepdims", 0}});
  Variable* bars =
      where_best(e, merits, e.attributes().bounded("topk_group", 1, 1), e.like(0, scores), e.like(-INFINITY, scores));
  scores = e("Flatten", {e("Add", {groups, e.unsqueeze(bars, {2})})});
  give_like_input(e, 0,
                  where_best(e, scores, e.attributes().bounded("top_k", std::nullopt, 1),
                             e("Log", {e("Max", {weights, e.like(1e-20, weights)})}),
                             e.like(e.attributes().real("router_sentinel", -10000), weights)));
}

}  // namespace

void register_gates(Registry& registry) {
  registry.expand("com.microsoft.BranchwiseRMSNorm", expand_branchwise_rms_norm)
      .inputs(1, 2)
      .attributes({"epsilon", "num_branches"});
  registry.expand("com.microsoft.HyperConnectionPreMix", expand_pre_mix)
      .inputs(2)
      .attributes({"num_branches", "reduction_scale"});
  registry.expand("com.microsoft.HyperConnectionPostMix", expand_post_mix).inputs(3, 4).attributes({"num_branches"});
  registry.expand("com.microsoft.EngramGate", expand_engram_gate).inputs(5, 6).outputs(1, 2).attributes({"epsilon"});
  registry.expand("com.microsoft.GatedAdd", expand_gated_add).inputs(3, 4);
  registry.expand("com.microsoft.GatedRMSNorm", expand_gated_rms_norm).inputs(3).attributes({"activation", "epsilon"});
  registry.expand("com.microsoft.LinearAttentionGate", expand_linear_attention_gate).inputs(3, 4).outputs(1, 2);
  registry.expand("com.microsoft.ScaledSiLU", expand_scaled_silu).inputs(1, 2).attributes({"alpha"});
  registry.expand("com.microsoft.MoEGroupRouter", expand_group_router)
      .inputs(2, 3)
      .outputs(0, 3)
      .attributes({"group_topk", "n_group", "router_sentinel", "top_k", "topk_group"});
}

}  // namespace loadstone
