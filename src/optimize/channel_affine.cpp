// A convolution absorbs the multiplications, additions and batch normalizations by channel that follow it. Any other
// batch normalization becomes elementwise nodes.
//
// Folding reorders roundings, so it is kept to data for which that cannot be seen. What is left runs as one chain.
#include <cmath>
#include <cstring>

#include "base/copy.h"
#include "ops/shapes.h"
#include "optimize/channel_counts.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

// Merging addends up to this size moves a result by at most 2e-5. Larger ones may be there to round the sum.
constexpr double kLargestMergedAddend = 256;
// A mean of this many deviations, once rounded into the bias, moves a result by 6e-5 deviations.
constexpr double kLargestFoldedMean = 1024;
// The terms of a sum grow by the factor before they cancel. Trained norms stay under a few hundred.
constexpr double kLargestFoldedFactor = 4096;

// y = (x - mean) * factor + addend
struct ChannelStep {
  double mean = 0;
  double factor = 1;
  double addend = 0;
};

Pattern batch_norm_of(const Pattern& x) {
  return op("BatchNormalization", {x, weight("scale"), weight("bias"), weight("mean"), weight("variance")})
      .with({"epsilon", "momentum", "spatial", "training_mode"});
}

// Empty unless the matched norm has constant statistics for each channel.
std::vector<ChannelStep> steps_of_batch_norm(const Match& match) {
  const Shape channels = {match.tensor("scale").size()};
  if (match.root().attributes.flag("training_mode", false)) return {};
  for (const std::string_view name : {"scale", "bias", "mean", "variance"}) {
    if (match.tensor(name).shape() != channels) return {};
  }
  const double epsilon = match.root().attributes.real("epsilon", 1e-5F);
  std::vector<ChannelStep> steps;
  for (int64_t channel = 0; channel < channels[0]; ++channel) {
    const auto read = [&](std::string_view name) { return double{match.tensor(name).data<float>()[channel]}; };
    steps.push_back({read("mean"), read("scale") / std::sqrt(read("variance") + epsilon), read("bias")});
  }
  return steps;
}

// The mean is subtracted first, since a large one would otherwise cancel the digits of the result.
bool split_batch_norm(const Match& match, const ChannelCounts& counts) {
  Variable* x = match["x"];
  const std::vector<ChannelStep> steps = steps_of_batch_norm(match);
  if (x->type() != ElementType::Float32 || x->rank() < 2 || steps.empty()) return false;
  // Broadcasting would hide that the channels do not fit.
  if (counts.of(x) != std::ssize(steps) && (!x->hint.shape || (*x->hint.shape)[1] != std::ssize(steps))) return false;
  const auto fits_float = [](const ChannelStep& step) {
    return step.factor == 0 || (std::fabs(step.factor) > 1e-37 && std::fabs(step.factor) < 1e38);
  };
  if (!std::ranges::all_of(steps, fits_float)) return false;

  Graph& graph = match.graph();
  const auto apply = [&](std::string_view op_type, double ChannelStep::* part) {
    Tensor values(ElementType::Float32, joined({std::ssize(steps)}, Shape::filled(match["x"]->rank() - 2, 1)));
    std::ranges::transform(steps, values.data<float>(),
                           [&](const ChannelStep& step) { return static_cast<float>(step.*part); });
    return make_node(op_type, {x, graph.add_constant(std::string(op_type), std::move(values))});
  };
  const auto insert = [&](Node node) {
    inherit_name(node, match.root());
    x = node.outputs.emplace_back(graph.add_variable(x->name));
    x->hint = match["x"]->hint;
    graph.insert(std::move(node), &match.root());
  };
  insert(apply("Sub", &ChannelStep::mean));
  insert(apply("Mul", &ChannelStep::factor));
  return match.replace_with(apply("Add", &ChannelStep::addend));
}

// A convolution's weights, as runs that each belong to one output channel.
class FoldedFilters {
 public:
  explicit FoldedFilters(const Match& match)
      : weights_(*match["filters"]->constant),
        // A transposed one's filters are [inputs][outputs][taps].
        axis_(match.node("conv").is("Conv") ? 0 : 1),
        is_grouped_(axis_ == 1 && match.node("conv").attributes.integer("group", 1) != 1) {}

  // The other sizes of empty filters may be huge.
  bool is_usable() const { return rank() >= 3 && weights_.size() > 0 && !is_grouped_; }
  int64_t rank() const { return weights_.shape().rank(); }
  int64_t channels() const { return weights_.shape()[axis_]; }

  // Whether its weights are small integers or simple fractions, not all 0. Its sums of such inputs are then exact.
  bool has_exact_sums(int64_t channel) const {
    constexpr double kFinest = 256;
    const auto* bytes = static_cast<const std::byte*>(static_cast<const void*>(weights_.bytes()));
    const int64_t size = run_size();
    bool is_zero = true;
    for (int64_t start = channel * size; start < weights_.size(); start += channels() * size) {
      for (int64_t i = start; i < start + size; ++i) {
        float weight = 0;
        std::memcpy(&weight, bytes + i * sizeof weight, sizeof weight);
        if (std::rint(weight * kFinest) != weight * kFinest) return false;
        is_zero = is_zero && weight == 0;
      }
    }
    return !is_zero;
  }

  // Empty if a weight would overflow or lose digits, which changes what it makes of 0 or infinity.
  std::optional<Tensor> scaled(std::span<const ChannelStep> steps) const {
    Tensor result = Tensor::borrow(ElementType::Float32, weights_.shape(), weights_.bytes()).clone();
    const int64_t size = run_size();
    int spoilt = 0;
    for (int64_t run = 0; run < weights_.size() / size; ++run) {
      const auto factor = static_cast<float>(steps[run % channels()].factor);
      for (float& weight : std::span(result.data<float>() + run * size, static_cast<size_t>(size))) {
        const bool may_be_tiny = weight == 0 || factor == 0;
        weight *= factor;
        spoilt |= static_cast<int>(!(std::fabs(weight) <= std::numeric_limits<float>::max())) |
                  static_cast<int>(!may_be_tiny && std::fabs(weight) < std::numeric_limits<float>::min());
      }
    }
    return spoilt == 0 ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  int64_t run_size() const { return weights_.shape().product(axis_ + 1, rank()); }

  const Constant& weights_;
  int64_t axis_;
  bool is_grouped_;
};

// Whether folding the step into a convolution with this bias changes no bit of the result.
bool folds_exactly(const ChannelStep& step, double bias) {
  int exponent = 0;
  return step.mean == 0 && std::fabs(std::frexp(step.factor, &exponent)) == 0.5 && (bias == 0 || step.addend == 0);
}

// `is_modest(channel, bias)` says whether the step's addends are small enough to merge with that bias.
bool fold_steps(const Match& match, const FoldedFilters& filters, std::span<const ChannelStep> steps,
                FunctionRef<bool(int64_t, double)> is_modest) {
  Node conv = copy_of(match.node("conv"));
  Tensor bias(ElementType::Float32, {filters.channels()});
  fill_with_zeros(bias);
  if (conv.input(2) != nullptr) {
    Constant* given = conv.constant_input(2);
    if (given == nullptr || given->type() != bias.type() || given->shape() != bias.shape()) return false;
    copy_tensor(given->tensor(), bias);
  }
  for (int64_t channel = 0; channel < filters.channels(); ++channel) {
    const ChannelStep& step = steps[channel];
    float& element = bias.data<float>()[channel];
    if (!folds_exactly(step, element) && (!is_modest(channel, element) || filters.has_exact_sums(channel)))
      return false;
    const double folded = (element - step.mean) * step.factor + step.addend;
    const bool underflows = step.factor != 0 && std::fabs(step.factor) < std::numeric_limits<float>::min();
    if (underflows || !(std::fabs(step.factor) <= kLargestFoldedFactor) ||
        !(std::fabs(folded) <= std::numeric_limits<float>::max()))
      return false;
    element = static_cast<float>(folded);
  }

  if (std::ranges::any_of(steps, [](const ChannelStep& step) { return step.factor != 1; })) {
    // Scaled filters would be a second copy of shared ones.
    if (match["filters"]->readers.size() > 1) return false;
    std::optional<Tensor> scaled = filters.scaled(steps);
    if (!scaled) return false;
    conv.inputs[1] = match.graph().add_constant(match["filters"]->name, *std::move(scaled));
  }
  conv.inputs.resize(3);
  conv.inputs[2] = match.graph().add_constant("bias", std::move(bias));
  return match.replace_with(std::move(conv));
}

// Whether the constant has one value for each of a convolution's output channels, or one for all.
bool varies_only_by_channel(const Shape& constant, int64_t rank, int64_t channels) {
  const int64_t from_channel = rank - 1;
  if (constant.rank() > rank) return false;
  const int64_t count = constant.element_count();
  return count == 1 ||
         (count == channels && constant.rank() >= from_channel && constant[constant.rank() - from_channel] == count);
}

bool fold_arithmetic(const Match& match) {
  const FoldedFilters filters(match);
  const Shape& shape = match["values"]->constant->shape();
  if (!filters.is_usable() || !varies_only_by_channel(shape, filters.rank(), filters.channels())) return false;
  const Tensor& values = match.tensor("values");
  std::vector<ChannelStep> steps;
  for (int64_t channel = 0; channel < filters.channels(); ++channel) {
    const double value = values.data<float>()[values.size() == 1 ? 0 : channel];
    steps.push_back(match.root().is("Mul") ? ChannelStep{.factor = value} : ChannelStep{.addend = value});
  }
  return fold_steps(match, filters, steps, [&](int64_t channel, double bias) {
    const double addend = steps[channel].addend;
    return std::fabs(bias) <= kLargestMergedAddend && std::fabs(addend) <= kLargestMergedAddend &&
           (addend == 0 || addend != -bias);
  });
}

bool fold_batch_norm(const Match& match) {
  const FoldedFilters filters(match);
  const std::vector<ChannelStep> steps = steps_of_batch_norm(match);
  if (!filters.is_usable() || std::ssize(steps) != filters.channels()) return false;
  return fold_steps(match, filters, steps, [&](int64_t channel, double bias) {
    const ChannelStep& step = steps[channel];
    const double scale = match.tensor("scale").data<float>()[channel];
    return std::max(std::fabs(bias), std::fabs(step.mean)) * std::fabs(step.factor) <=
               kLargestFoldedMean * std::fabs(scale) &&
           std::fabs(step.addend) <= kLargestMergedAddend;
  });
}

}  // namespace

RewriteCounts split_batch_norms(Graph& graph, const Registry& registry) {
  std::optional<ChannelCounts> counts;
  const auto split = [&](const Match& match) {
    return split_batch_norm(match, counts ? *counts : counts.emplace(graph, registry));
  };
  const std::vector<Rule> rules = {{"split", batch_norm_of(any("x")), split}};
  return apply_rules(graph, rules);
}

RewriteCounts fold_into_convolutions(Graph& graph, const Registry& /*registry*/) {
  const std::vector<Pattern> factors = {any("x"), weight("filters")};
  const Pattern conv = one_of({op("Conv", factors).open(), op("ConvTranspose", factors).open()}).named("conv");
  const std::vector<Rule> rules = {
      {"fold", one_of({op("Mul", {conv, weight("values")}), op("Add", {conv, weight("values")})}), fold_arithmetic},
      {"batch-norm", batch_norm_of(conv), fold_batch_norm}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
