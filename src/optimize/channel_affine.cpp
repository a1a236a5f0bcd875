// Batch normalization becomes a multiplication and an addition by channel, and a convolution absorbs those.
#include <cmath>

#include "base/copy.h"
#include "ops/shapes.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

bool split_batch_norm(const Match& match) {
  const Variable* x = match["x"];
  const Shape channels = {match.tensor("scale").size()};
  if (x->type() != ElementType::Float32 || x->rank() < 2 || match.root().attributes.flag("training_mode", false))
    return false;
  // Broadcasting would hide that the channels do not fit.
  if (x->hint.shape && (*x->hint.shape)[1] >= 0 && (*x->hint.shape)[1] != channels[0]) return false;
  for (const std::string_view name : {"scale", "bias", "mean", "variance"}) {
    if (match.tensor(name).shape() != channels) return false;
  }

  const Shape shape = joined(channels, Shape::filled(x->rank() - 2, 1));
  Tensor factors(ElementType::Float32, shape);
  Tensor addends(ElementType::Float32, shape);
  const double epsilon = match.root().attributes.real("epsilon", 1e-5F);
  const auto scale = match.tensor("scale").elements<float>();
  const auto bias = match.tensor("bias").elements<float>();
  const auto mean = match.tensor("mean").elements<float>();
  const auto variance = match.tensor("variance").elements<float>();
  for (size_t c = 0; c < scale.size(); ++c) {
    const double factor = scale[c] / std::sqrt(variance[c] + epsilon);
    factors.data<float>()[c] = static_cast<float>(factor);
    addends.data<float>()[c] = static_cast<float>(bias[c] - mean[c] * factor);
  }

  Graph& graph = match.graph();
  Variable* scaled = graph.add_variable(x->name + "/scaled");
  scaled->hint = x->hint;
  Node multiply = make_node("Mul", {match["x"], graph.add_constant("factors", factors)});
  inherit_name(multiply, match.root());
  multiply.outputs = {scaled};
  graph.insert(std::move(multiply), &match.root());
  return match.replace_with(make_node("Add", {scaled, graph.add_constant("addends", addends)}));
}

// Whether the constant has one value for each of a convolution's output channels, or one for all.
bool varies_only_by_channel(const Shape& constant, int64_t rank, int64_t channels) {
  const int64_t from_channel = rank - 1;
  if (constant.rank() > rank) return false;
  const int64_t count = constant.element_count();
  return count == 1 ||
         (count == channels && constant.rank() >= from_channel && constant[constant.rank() - from_channel] == count);
}

bool fold_into_convolution(const Match& match) {
  Node conv = copy_of(match.node("conv"));
  const Shape filters = match["filters"]->constant->shape();
  // A transposed one's filters are [inputs][outputs][taps].
  const int64_t axis = conv.is("Conv") ? 0 : 1;
  // The other sizes of empty filters may be huge.
  if (filters.rank() < 3 || filters.element_count() == 0 || (axis == 1 && conv.attributes.integer("group", 1) != 1))
    return false;
  const int64_t channels = filters[axis];
  if (!varies_only_by_channel(match["values"]->constant->shape(), filters.rank(), channels)) return false;
  const Tensor& values = match.tensor("values");
  const auto value_of = [&](int64_t channel) { return values.data<float>()[values.size() == 1 ? 0 : channel]; };

  Tensor bias(ElementType::Float32, {channels});
  fill_with_zeros(bias);
  if (conv.input(2) != nullptr) {
    Constant* given = conv.constant_input(2);
    if (given == nullptr || given->type() != bias.type() || given->shape() != bias.shape()) return false;
    copy_tensor(given->tensor(), bias);
  }

  const bool multiplies = match.root().is("Mul");
  if (multiplies) {
    // Scaled filters would be a second copy of shared ones.
    if (match["filters"]->readers.size() > 1) return false;
    Tensor scaled = Tensor::borrow(ElementType::Float32, filters, match["filters"]->constant->bytes()).clone();
    const int64_t filter_size = filters.product(axis + 1, filters.rank());
    for (int64_t filter = 0; filter < filters.product(0, axis + 1); ++filter) {
      const float factor = value_of(filter % channels);
      for (float& element : std::span(scaled.data<float>() + filter * filter_size, static_cast<size_t>(filter_size)))
        element *= factor;
    }
    // An infinite weight would make NaN of a zero in the input.
    if (!std::ranges::all_of(scaled.elements<float>(), [](float value) { return std::isfinite(value); })) return false;
    conv.inputs[1] = match.graph().add_constant(match["filters"]->name, std::move(scaled));
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    float& element = bias.data<float>()[channel];
    element = multiplies ? element * value_of(channel) : element + value_of(channel);
  }
  conv.inputs.resize(3);
  conv.inputs[2] = match.graph().add_constant("bias", std::move(bias));
  return match.replace_with(std::move(conv));
}

}  // namespace

RewriteCounts split_batch_norms(Graph& graph, const Registry& /*registry*/) {
  const Pattern norm =
      op("BatchNormalization", {any("x"), weight("scale"), weight("bias"), weight("mean"), weight("variance")});
  const std::vector<Rule> rules = {
      {"split", norm.with({"epsilon", "momentum", "spatial", "training_mode"}), split_batch_norm}};
  return apply_rules(graph, rules);
}

RewriteCounts fold_into_convolutions(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Pattern> factors = {any("x"), weight("filters")};
  const Pattern conv = one_of({op("Conv", factors).open(), op("ConvTranspose", factors).open()}).named("conv");
  const std::vector<Rule> rules = {{"fold",
                                    one_of({op("Mul", {conv, weight("values")}), op("Add", {conv, weight("values")})}),
                                    fold_into_convolution}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
