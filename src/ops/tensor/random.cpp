// Operators that draw random numbers.
//
// With a "seed", a session's runs give the same series on every platform. A node's first run draws the uniform
// numbers of NumPy's RandomState(seed), which the standard's tests of Dropout expect.
#include <atomic>
#include <chrono>
#include <cmath>
#include <random>

#include "base/convert.h"
#include "base/platform/process.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Fills a generator's state by SplitMix64. The library's seed_seq would allocate.
struct Mixture {
  using result_type = uint32_t;

  uint32_t seed;
  uint64_t run;

  static uint64_t mixed(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  template <class Iterator>
  void generate(Iterator first, Iterator last) const {
    for (uint64_t state = mixed(run) + seed; first != last; ++first)
      *first = static_cast<uint32_t>(mixed(state += 0x9E3779B97F4A7C15));
  }
};

// The numbers of one run. The standard library's distributions differ between platforms, so they are not used.
class Draws {
 public:
  Draws(uint32_t seed, uint64_t run) : engine_(seed) {
    if (run == 0) return;
    Mixture mixture = {seed, run};
    engine_.seed(mixture);
  }

  // From 0 up to 1, in 53 bits.
  double uniform() {
    const auto high = static_cast<double>(engine_() >> 5);
    return (high * 0x1p26 + static_cast<double>(engine_() >> 6)) * 0x1p-53;
  }

  // Marsaglia's polar method, which gives two at a time.
  double normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = x * factor;
      return y * factor;
    }
  }

 private:
  std::mt19937 engine_;
  std::optional<double> spare_;
};

class Drawing : public Operator {
 protected:
  // Dropout's seed is an integer, and the others' a float.
  explicit Drawing(const Node& node) {
    if (!node.attributes.has("seed")) return;
    const auto* whole = std::get_if<int64_t>(&node.attributes.entries().at("seed"));
    seed_ =
        static_cast<uint32_t>(whole != nullptr ? *whole : convert_number<int64_t>(node.attributes.get<float>("seed")));
  }

  // Without a seed, each run takes a new one, so that forked processes do not repeat each other.
  Draws next_draws() const {
    if (seed_) return {*seed_, runs_++};
    const auto now = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
    const auto node = static_cast<uint64_t>(reinterpret_cast<uintptr_t>(this));
    return {static_cast<uint32_t>(node ^ static_cast<uint64_t>(platform::process_number()) << 12),
            now + (++runs_ << 48)};
  }

 private:
  std::optional<uint32_t> seed_;
  mutable std::atomic<uint64_t> runs_ = 0;
};

// RandomNormal and RandomUniform, and their "Like" forms.
class RandomTensor final : public Drawing {
 public:
  RandomTensor(const Node& node, bool normal)
      : Drawing(node),
        normal_(normal),
        type_(
            node.attributes.element_type("dtype", node.inputs.empty() ? ElementType::Float32 : ElementType::Undefined)),
        shape_(node.inputs.empty() ? node.attributes.get<Shape>("shape") : Shape{}),
        offset_(node.attributes.real(normal ? "mean" : "low", 0)),
        scale_(normal ? node.attributes.real("scale", 1) : node.attributes.real("high", 1) - offset_) {
    shape_.element_count();
    if (type_ != ElementType::Undefined && !kFloats.has(type_))
      fail_graph("dtype is {}, but must be {}.", type_, kFloats);
  }

  void prepare(Planning& plan) const override {
    plan.set_output(0, type_ != ElementType::Undefined ? type_ : plan.input(0, kFloats).type(),
                    plan.has_input(0) ? plan.input(0).shape() : shape_);
  }

  void run(Context& context) const override {
    Draws draws = next_draws();
    dispatch_float(context.output(0).type(), [&]<class T>() {
      for (T& value : context.output(0).elements<T>()) {
        value = static_cast<T>(offset_ + scale_ * (normal_ ? draws.normal() : draws.uniform()));
      }
    });
  }

 private:
  bool normal_;
  ElementType type_;
  Shape shape_;
  double offset_;
  double scale_;
};

// Draws classes from rows of logits.
class Multinomial final : public Drawing {
 public:
  explicit Multinomial(const Node& node)
      : Drawing(node),
        type_(node.attributes.element_type("dtype", ElementType::Int32)),
        samples_(node.attributes.bounded("sample_size", 1, 1)) {
    if (!kIndexTypes.has(type_)) fail_graph("dtype is {}, but must be {}.", type_, kIndexTypes);
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kFloats), "the input", 2);
    if (plan.input(0).shape()[1] == 0) fail_argument("the input is {}, which has no class to draw.", plan.input(0));
    plan.set_output(0, type_, {plan.input(0).shape()[0], samples_});
  }

  void run(Context& context) const override {
    Tensor logits = context.input(0).cast(ElementType::Float64);
    Tensor classes(ElementType::Int64, context.output(0).shape());
    Draws draws = next_draws();
    const auto count = static_cast<size_t>(logits.shape()[1]);
    for (int64_t row = 0; row < logits.shape()[0]; ++row) {
      const std::span<double> bounds = logits.elements<double>().subspan(static_cast<size_t>(row) * count, count);
      const double largest = std::ranges::max(bounds);
      double total = 0;
      for (double& bound : bounds) bound = total += std::exp(bound - largest);
      if (!std::isfinite(total)) fail_argument("row {} of the logits has no finite maximum, or holds NaN.", row);
      for (int64_t i = 0; i < samples_; ++i) {
        classes.data<int64_t>()[row * samples_ + i] =
            std::upper_bound(bounds.begin(), bounds.end() - 1, draws.uniform() * total) - bounds.begin();
      }
    }
    convert(classes, context.output(0));
  }

 private:
  ElementType type_;
  int64_t samples_;
};

// A Dropout that may be in training mode.
class Dropout final : public Drawing {
 public:
  explicit Dropout(const Node& node) : Drawing(node) {}

  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kFloats));
    plan.set_output(1, ElementType::Bool, plan.input(0).shape());
  }

  void run(Context& context) const override {
    const bool trains = context.integer(2, "training_mode") != 0;
    const double ratio = !trains ? 0 : context.has_input(1) ? context.real(1, "the ratio") : 0.5;
    if (!(ratio >= 0 && ratio < 1)) fail_argument("the ratio is {}, but must be from 0 up to 1.", ratio);
    Draws draws = next_draws();
    dispatch_float(context.input(0).type(), [&]<class T>() {
      for (int64_t i = 0; i < context.input(0).size(); ++i) {
        const bool kept = ratio == 0 || draws.uniform() >= ratio;
        context.output(0).data<T>()[i] = kept ? static_cast<T>(context.input(0).data<T>()[i] / (1 - ratio)) : 0;
        if (context.has_output(1)) context.output(1).data<bool>()[i] = kept;
      }
    });
  }
};

void expand_dropout(Expansion& e) {
  Constant* mode = e.node().constant_input(2);
  const bool is_off =
      mode != nullptr && mode->type() == ElementType::Bool && mode->size() == 1 && !*mode->tensor().data<bool>();
  if (e.input(2) != nullptr && !is_off) return e.become("loadstone.Dropout", e.node().inputs, e.attributes({"seed"}));
  if (e.wants(1)) {
    // Before opset 12, the standard leaves the mask undefined, and ONNX Runtime gives zeros. Before opset 10, it had
    // the input's type.
    const int64_t opset = e.node().opset;
    Variable* flag = opset < 10 ? e.like(0, e.input(0)) : e.constant(Tensor::of<bool>({}, {opset >= 12}));
    e.give(1, e("Expand", {flag, e("Shape", {e.input(0)})}));
  }
  e.give(e.input(0));
}

void expand_bernoulli(Expansion& e) {
  Attributes attributes = e.attributes({"seed"});
  attributes.set("dtype", static_cast<int64_t>(ElementType::Float64));
  Variable* hits =
      e("Less", {e("RandomUniformLike", {e.input(0)}, attributes), e.cast(e.input(0), ElementType::Float64)});
  e.give(e.attributes().has("dtype") ? e.cast(hits, e.attributes().element_type("dtype"))
                                     : e("CastLike", {hits, e.input(0)}));
}

}  // namespace

void register_random(Registry& registry) {
  registry.add<RandomTensor>("RandomNormal", true)
      .inputs(0)
      .random()
      .widens(kHalves)
      .attributes({"dtype", "mean", "scale", "seed", "shape"});
  registry.add<RandomTensor>("RandomUniform", false)
      .inputs(0)
      .random()
      .widens(kHalves)
      .attributes({"dtype", "high", "low", "seed", "shape"});
  registry.add<RandomTensor>("RandomNormalLike", true)
      .random_like()
      .widens(kHalves)
      .attributes({"dtype", "mean", "scale", "seed"});
  registry.add<RandomTensor>("RandomUniformLike", false)
      .random_like()
      .widens(kHalves)
      .attributes({"dtype", "high", "low", "seed"});
  registry.add<Multinomial>("Multinomial").since(7).random().attributes({"dtype", "sample_size", "seed"});
  registry.add<Dropout>("loadstone.Dropout")
      .inputs(3)
      .optional_inputs({1})
      .outputs(1, 2)
      .random()
      .keeps_type()
      .widens(kHalves);
  registry.expand("Dropout", expand_dropout)
      .inputs(1, 3)
      .outputs(1, 2)
      .attributes({"seed"})
      .attributes_before(7, {"is_test"})
      .attributes_before(12, {"ratio"});
  registry.expand("Bernoulli", expand_bernoulli).since(15).attributes({"dtype", "seed"});
}

}  // namespace loadstone
