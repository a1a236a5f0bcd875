// Functions that exporters spell out in small nodes, put back together as the standard's own operators.
#include <numbers>

#include "optimize/channel_counts.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

// x * (1 + curve) / 2, with the factors grouped in each way.
Pattern half_gated(const Pattern& curve) {
  const Pattern x = any("x");
  const Pattern gate = op("Add", {curve, scalar(1)});
  const Pattern half = scalar(0.5F);
  return one_of({op("Mul", {op("Mul", {x, gate}), half}), op("Mul", {op("Mul", {x, half}), gate}),
                 op("Mul", {x, op("Mul", {gate, half})})});
}

Pattern reduced(std::string_view op_type, const Pattern& values, std::string_view name) {
  return op(op_type, {values, any("")}).with({"keepdims", "noop_with_empty_axes"}).named(name);
}

// Empty unless the node reduces one known axis, and keeps it.
std::optional<int64_t> only_reduced_axis(const Node& reduction) {
  Constant* axes = reduction.constant_input(1);
  if (axes == nullptr || axes->type() != ElementType::Int64 || axes->size() != 1) return std::nullopt;
  return reduction.attributes.flag("keepdims", true) ? std::optional(*axes->tensor().data<int64_t>()) : std::nullopt;
}

bool keeps_and_reduces_last_axis(const Node& mean, const Variable& x) {
  const std::optional<int64_t> axis = only_reduced_axis(mean);
  return axis && x.is_last_axis(*axis);
}

bool make_layer_norm(const Match& match) {
  Variable* x = match["x"];
  if (!keeps_and_reduces_last_axis(match.node("mean"), *x) || !keeps_and_reduces_last_axis(match.node("variance"), *x))
    return false;
  return match["scale"]->rank() == 1 && match.replace_with(make_node("LayerNormalization", {x, match["scale"]},
                                                                     {{"epsilon", match.scalar("epsilon")}}));
}

bool add_layer_norm_bias(const Match& match) {
  Node norm = copy_of(match.node("norm"));
  if (match["bias"]->constant->shape() != match["scale"]->constant->shape()) return false;
  norm.inputs.push_back(match["bias"]);
  return match.replace_with(std::move(norm));
}

// The mean of the squares, with nothing subtracted.
bool make_rms_norm(const Match& match) {
  return keeps_and_reduces_last_axis(match.node("variance"), *match["x"]) && match["scale"]->rank() == 1 &&
         match.replace_with(
             make_node("RMSNormalization", {match["x"], match["scale"]}, {{"epsilon", match.scalar("epsilon")}}));
}

// In opset 18, GroupNormalization had a scale and bias for each group, as this has. Unlike the Reshape, it needs
// groups of whole channels.
bool make_group_norm(const Match& match, int64_t channels) {
  const int64_t groups = match["scale"]->constant->size();
  Constant* sizes = match["sizes"]->constant.get();
  if (sizes == nullptr || sizes->type() != ElementType::Int64 ||
      Shape(sizes->tensor().elements<int64_t>()) != Shape{0, groups, -1} || groups == 0 || match["x"]->rank() < 3 ||
      channels <= 0 || channels % groups != 0)
    return false;
  Node norm =
      make_node("GroupNormalization", {match["x"], match["scale"], match["bias"]}, match.node("norm").attributes);
  norm.attributes.set("num_groups", groups);
  norm.opset = 18;
  return match.replace_with(std::move(norm));
}

// PyTorch writes "allowzero" even where it is 0.
bool copies_zero_sizes(const Node& reshape) { return !reshape.attributes.flag("allowzero", false); }

}  // namespace

RewriteCounts fuse_group_norms(Graph& graph, const Registry& registry) {
  const Pattern grouped = op("Reshape", {any("x"), any("sizes")}).with({"allowzero"}).named("grouped");
  const Pattern norm =
      op("InstanceNormalization", {grouped, weight("scale"), weight("bias")}).with({"epsilon"}).named("norm");
  std::optional<ChannelCounts> counts;
  const auto fuse = [&](const Match& match) {
    const int64_t channels = (counts ? *counts : counts.emplace(graph, registry)).of(match["x"]);
    return copies_zero_sizes(match.node("grouped")) && make_group_norm(match, channels);
  };
  const std::vector<Rule> rules = {{"fuse", op("Reshape", {norm, op("Shape", {any("x")})}).with({"allowzero"}), fuse}};
  return apply_rules(graph, rules);
}

RewriteCounts fuse_gelu(Graph& graph, const Registry& /*registry*/) {
  const Pattern x = any("x");
  constexpr float kRoot2 = std::numbers::sqrt2_v<float>;
  const Pattern erf =
      op("Erf", {one_of({op("Div", {x, rounded_scalar(kRoot2)}), op("Mul", {x, rounded_scalar(1 / kRoot2)})})});
  const Pattern cube = one_of({op("Pow", {x, scalar(3)}), op("Mul", {x, op("Mul", {x, x})})});
  const Pattern cubic = op("Add", {x, op("Mul", {cube, rounded_scalar(0.044715F)})});
  const Pattern tanh = op("Tanh", {op("Mul", {cubic, rounded_scalar(kRoot2 * std::numbers::inv_sqrtpi_v<float>)})});
  const auto make_gelu = [](const std::string& approximation) {
    return [=](const Match& match) {
      return match.replace_with(make_node("Gelu", {match["x"]}, {{"approximate", approximation}}));
    };
  };
  const std::vector<Rule> rules = {{"erf", half_gated(erf), make_gelu("none")},
                                   {"tanh", half_gated(tanh), make_gelu("tanh")}};
  return apply_rules(graph, rules);
}

RewriteCounts fuse_swish(Graph& graph, const Registry& /*registry*/) {
  const Pattern x = any("x");
  const auto make_swish = [](const Match& match) {
    const float alpha = match["alpha"] != nullptr ? match.scalar("alpha") : 1;
    return match.replace_with(make_node("Swish", {match["x"]}, {{"alpha", alpha}}));
  };
  const std::vector<Rule> rules = {
      {"fuse", op("Mul", {x, op("Sigmoid", {one_of({x, op("Mul", {x, scalar("alpha")})})})}), make_swish}};
  return apply_rules(graph, rules);
}

RewriteCounts fuse_softmax(Graph& graph, const Registry& /*registry*/) {
  const Pattern x = any("x");
  const Pattern shifted = op("Sub", {x, reduced("ReduceMax", x, "largest")}).named("shifted");
  const Pattern weights = op("Exp", {shifted}).named("weights");
  const Pattern total = reduced("ReduceSum", weights, "total");
  const auto make_softmax = [](const Match& match) {
    const std::optional<int64_t> axis = only_reduced_axis(match.node("largest"));
    return axis && axis == only_reduced_axis(match.node("total")) &&
           match.replace_with(
               make_node(match.root().is("Div") ? "Softmax" : "LogSoftmax", {match["x"]}, {{"axis", *axis}}));
  };
  const std::vector<Rule> rules = {
      {"fuse", one_of({op("Div", {weights, total}), op("Sub", {shifted, op("Log", {total})})}), make_softmax}};
  return apply_rules(graph, rules);
}

RewriteCounts fuse_layer_norms(Graph& graph, const Registry& /*registry*/) {
  const Pattern x = any("x");
  // Some exporters subtract the mean twice, so this part has no name.
  const Pattern centred = op("Sub", {x, reduced("ReduceMean", x, "mean")});
  const Pattern squared = one_of({op("Pow", {centred, scalar(2)}), op("Mul", {centred, centred})});
  const Pattern deviation = op("Sqrt", {op("Add", {reduced("ReduceMean", squared, "variance"), scalar("epsilon")})});
  const Pattern squares = one_of({op("Pow", {x, scalar(2)}), op("Mul", {x, x})});
  const Pattern root = op("Sqrt", {op("Add", {reduced("ReduceMean", squares, "variance"), scalar("epsilon")})});
  const Pattern inverse_root = one_of({op("Reciprocal", {root}), op("Div", {scalar(1), root})});
  const Pattern norm =
      op("LayerNormalization", {x, weight("scale")}).with({"axis", "epsilon", "stash_type"}).named("norm");
  const std::vector<Rule> rules = {
      {"fuse", op("Mul", {op("Div", {centred, deviation}), weight("scale")}), make_layer_norm},
      {"root-mean-square", op("Mul", {one_of({op("Div", {x, root}), op("Mul", {x, inverse_root})}), weight("scale")}),
       make_rms_norm},
      {"bias", op("Add", {norm, weight("bias")}), add_layer_norm_bias},
  };
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
