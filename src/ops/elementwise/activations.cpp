#include <cmath>
#include <limits>

#include "ops/elementwise/broadcasting.h"
#include "ops/elementwise/kernel_function.h"
#include "ops/elementwise/scalar_function.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

using kernels::Activation;
using kernels::Unary;

constexpr float kNoBound = std::numeric_limits<float>::infinity();

// A kernel function whose parameters are the attributes "alpha" and "beta".
class TunedActivation final : public KernelFunction {
 public:
  TunedActivation(const Node& node, Activation defaults)
      : KernelFunction({defaults.function, node.attributes.real("alpha", defaults.alpha),
                        node.attributes.real("beta", defaults.beta)}) {}
};

class Gelu final : public KernelFunction {
 public:
  explicit Gelu(const Node& node)
      : KernelFunction(
            {node.attributes.choice<bool>("approximate", {"none", "tanh"}) ? Unary::GeluTanh : Unary::Gelu}) {}
};

class Clip final : public Operator {
 public:
  explicit Clip(const Node& node) : bounds_were_attributes_(node.opset < 11) {
    const auto constant_bound = [&](int index, float missing) -> std::optional<float> {
      if (node.input(index) == nullptr) return missing;
      Constant* bound = node.constant_input(index);
      if (bound == nullptr || bound->type() != ElementType::Float32 || bound->size() != 1) return std::nullopt;
      return *bound->tensor().data<float>();
    };
    const std::optional<float> low = constant_bound(1, -kNoBound);
    const std::optional<float> high = constant_bound(2, kNoBound);
    if (low && high) activation_ = {Unary::Clamp, *low, *high};
  }

  // In opsets 6 to 10, a missing bound is the largest finite float32.
  static void set_default_bounds(Graph& /*graph*/, Node& node) {
    if (node.opset < 6 || node.opset >= 11) return;
    node.attributes.set("min", node.attributes.real("min", std::numeric_limits<float>::lowest()));
    node.attributes.set("max", node.attributes.real("max", std::numeric_limits<float>::max()));
  }

  void prepare(Planning& plan) const override {
    for (const int bound : {1, 2}) {
      if (!plan.has_input(bound)) continue;
      require_one_element(bounds_were_attributes_ ? plan.input(bound, kFloats) : plan.input_like_first(bound),
                          "a bound");
    }
    plan.set_output_like(0, plan.input(0, kNumbers));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    dispatch_any_number(input.type(), [&]<class T>() {
      const T low = bound_or(context, 1, least_value<T>());
      const T high = bound_or(context, 2, greatest_value<T>());
      if constexpr (std::is_same_v<T, float>) {
        map_floats(context, {Unary::Clamp, low, high});
      } else {
        map_typed(context.threads(), kernels::Mapping::Clamp, input, context.output(0), std::array{low, high}.data());
      }
    });
  }

  std::optional<Activation> as_activation() const override { return activation_; }

 private:
  template <class T>
  static T bound_or(const Context& context, int index, T missing) {
    if (!context.has_input(index)) return missing;
    const Tensor& bound = context.input(index);
    return bound.type() == kElementTypeOf<T> ? *bound.data<T>() : *bound.cast(kElementTypeOf<T>).template data<T>();
  }

  bool bounds_were_attributes_;  // They are then float32, whatever the input's type.
  std::optional<Activation> activation_;
};

class Selu final : public KernelFunction {
 public:
  explicit Selu(const Node& node)
      : KernelFunction(
            {Unary::Elu, node.attributes.real("alpha", 1.67326319F), node.attributes.real("gamma", 1.05070102F)}) {}
};

void register_scalar_activations(Registry& registry) {
  using Scalar = ScalarFunction;
  Scalar::add(registry, "Celu",
              [](double x, double alpha, double) { return x < 0 ? alpha * std::expm1(x / alpha) : x; }, {"alpha", 1})
      .since(12);
  Scalar::add(
      registry, "Shrink",
      [](double x, double limit, double bias) { return x < -limit  ? x + bias
                                                       : x > limit ? x - bias
                                                                   : 0; },
      {"lambd", 0.5F}, {"bias", 0}, kNumbers)
      .since(9);
  // Published models use it below its official opset, 10.
  Scalar::add(registry, "ThresholdedRelu", [](double x, double alpha, double) { return x > alpha ? x : 0; },
              {"alpha", 1});
  Scalar::add(registry, "Softsign", [](double x, auto...) { return x / (1 + std::fabs(x)); });
}

void register_composed_activations(Registry& registry) {
  registry
      .expand("SwiGLU", [](Expansion& e) { e.give(e("Mul", {e("Swish", {e.input(0)}, e.attributes()), e.input(1)})); })
      .since(28)
      .inputs(2)
      .attributes({"alpha"});
  registry
      .expand("GeGLU", [](Expansion& e) { e.give(e("Mul", {e("Gelu", {e.input(0)}, e.attributes()), e.input(1)})); })
      .since(29)
      .inputs(2)
      .attributes({"approximate"});
  registry.expand("com.microsoft.Gelu", [](Expansion& e) { e.give(e("Gelu", {e.input(0)})); });
  registry.expand("com.microsoft.BiasGelu", [](Expansion& e) { e.give(e("Gelu", {e.plus(e.input(0), e.input(1))})); })
      .inputs(2);
  registry
      .expand("com.microsoft.FastGelu",
              [](Expansion& e) { e.give(e("Gelu", {e.plus(e.input(0), e.input(1))}, {{"approximate", "tanh"}})); })
      .inputs(1, 2);
  registry
      .expand("com.microsoft.QuickGelu",
              [](Expansion& e) { e.give(e("Swish", {e.input(0)}, {{"alpha", e.attributes().real("alpha", 1.702F)}})); })
      .attributes({"alpha"});
}

}  // namespace

void register_activations(Registry& registry) {
  const auto unary = [](OperatorDefinition& definition) -> OperatorDefinition& {
    return definition.elementwise().keeps_type().widens(kHalves).strided_inputs({0}).strided_outputs();
  };
  unary(registry.add<KernelFunction>("Relu", Activation{Unary::Clamp, 0, kNoBound}, kNumbers));
  unary(registry.add<KernelFunction>("Sigmoid", Activation{Unary::Sigmoid}));
  unary(registry.add<KernelFunction>("Tanh", Activation{Unary::Tanh}));
  unary(registry.add<KernelFunction>("HardSwish", Activation{Unary::HardSwish})).since(14);
  unary(registry.add<TunedActivation>("LeakyRelu", Activation{Unary::LeakyRelu, 0.01F})).attributes({"alpha"});
  unary(registry.add<TunedActivation>("HardSigmoid", Activation{Unary::HardSigmoid, 0.2F, 0.5F}))
      .attributes({"alpha", "beta"});
  unary(registry.add<TunedActivation>("Swish", Activation{Unary::Swish, 1})).since(24).attributes({"alpha"});
  unary(registry.add<TunedActivation>("Elu", Activation{Unary::Elu, 1, 1})).attributes({"alpha"});
  unary(registry.add<Selu>("Selu")).attributes({"alpha", "gamma"});
  unary(registry.add<KernelFunction>("Softplus", Activation{Unary::Softplus}));
  unary(registry.add<KernelFunction>("Mish", Activation{Unary::Mish})).since(18);
  unary(registry.add<Gelu>("Gelu")).since(20).attributes({"approximate"});
  unary(registry.add<Clip>("Clip"))
      .inputs(1, 3)
      .upgrade(Clip::set_default_bounds)
      .was_attribute("min", 1, 11)
      .was_attribute("max", 2, 11);
  register_scalar_activations(registry);
  register_composed_activations(registry);
}

}  // namespace loadstone
