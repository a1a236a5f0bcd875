// ONNX Runtime's layers with a state of fixed size, for batches without padding.
#include <cmath>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/packed_requests.h"

namespace loadstone {
namespace {

constexpr TypeSet kStateTypes = kHalves | kFloat32;

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

// Linear attention with its gates. A head's state is [value size][key size].
class GatedDeltaNet final : public Operator {
 public:
  explicit GatedDeltaNet(const Node& node)
      : capacity_(update_capacity_of(node, kCaptured)),
        gate_(node.attributes.choice<Gate>("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"})),
        squashes_rate_(node.attributes.choice<bool>("beta_activation", {"none", "sigmoid"})),
        normalizes_(node.attributes.flag("qk_l2_norm", false)),
        scale_(node.attributes.real("scale", 0)),
        least_decay_(node.attributes.real("gate_lower_bound", -5)) {
    const int rule = node.attributes.choice<int>("update_rule", {"gated_delta", "gated", "delta", "linear"});
    if ((node.input(kDecay) != nullptr) != (rule < 2) || (node.input(kRate) != nullptr) != (rule % 2 == 0))
      fail_graph("the gated rules, and only they, take a decay; the delta rules, and only they, take beta.");
    if ((node.input(kKey) == nullptr) != (node.input(kValue) == nullptr))
      fail_graph("it needs both key and value, or neither.");
    if (node.input(kKey) == nullptr && node.input(kState) == nullptr) fail_graph("a packed query needs initial_state.");
    if (gate_ != Gate::None && (node.input(kLogFactors) == nullptr || node.input(kGateBiases) == nullptr))
      fail_graph("gate_activation needs a_log and dt_bias.");
  }

  void prepare(Planning& plan) const override {
    const Sizes sizes = sizes_of(plan);
    const Shape heads = joined(sizes.tokens, {sizes.heads});
    if (plan.has_input(kKey)) {
      require_shape(plan.input_like_first(kKey), "the key", plan.input(0).shape());
      require_shape(plan.input_like_first(kValue), "the value", joined(heads, {sizes.value}));
    }
    require_if_given(plan, kDecay, "the decay", kStateTypes, sizes.decays > 1 ? joined(heads, {sizes.key}) : heads);
    require_if_given(plan, kRate, "beta", kStateTypes, heads);
    const Shape states = {sizes.requests, sizes.heads, sizes.value, sizes.key};
    require_if_given(plan, kState, "initial_state", kFloat32, states);
    require_if_given(plan, kLogFactors, "a_log", kFloat32, {sizes.heads});
    if (plan.has_input(kGateBiases) && plan.input(kGateBiases, kFloat32).size() != sizes.heads * sizes.decays)
      require_shape(plan.input(kGateBiases), "dt_bias", {sizes.heads});
    require_if_given(plan, kCaptured, "capture_count", {ElementType::Int32}, {sizes.requests});
    require_if_given(plan, kCaptures, "state_update_active", {ElementType::Int32}, {1});
    plan.set_output(0, plan.input(0).type(), joined(heads, {sizes.value}));
    plan.set_output(1, ElementType::Float32, states);
    plan.set_output(2, ElementType::Float32, {sizes.requests, capacity_ * sizes.update_size()});
    plan.set_scratch<float>(checked_multiply(plan.thread_count(), sizes.scratch_size()));
  }

  void run(Context& context) const override {
    const Sizes sizes = sizes_of(context);
    const PackedRequests requests(context.optional_input(kEnds), sizes.requests, sizes.tokens.element_count());
    if (context.has_output(2)) fill_with_zeros(context.output(2));
    const bool captures =
        context.has_output(2) && (!context.has_input(kCaptures) || context.integer(kCaptures, "") != 0);
    const int64_t area = sizes.value * sizes.key;
    context.threads().for_each(sizes.requests * sizes.heads, [&](int64_t number, int thread) {
      const int64_t request = number / sizes.heads;
      float* state = context.scratch<float>() + thread * sizes.scratch_size();
      Step step = {.head = number % sizes.heads, .query = state + area};
      step.key = step.query + sizes.key;
      step.decays = step.key + sizes.key;
      step.change = step.decays + sizes.key;
      std::fill_n(state, area, 0.0F);
      if (context.has_input(kState)) std::copy_n(context.input(kState).data<float>() + number * area, area, state);
      const int64_t captured = captures ? requests.captured(context.optional_input(kCaptured), request, capacity_) : 0;
      for (int64_t i = 0; i < requests.length(request); ++i) {
        context.threads().throw_if_cancelled();
        step.token = requests.first(request) + i;
        advance(context, sizes, step, state);
        if (i < captured)
          record(sizes, step, i, context.output(2).data<float>() + request * capacity_ * sizes.update_size());
      }
      if (context.has_output(1)) std::copy_n(state, area, context.output(1).data<float>() + number * area);
    });
  }

 private:
  enum Input { kKey = 1, kValue, kEnds, kDecay, kRate, kState, kLogFactors, kGateBiases, kCaptured, kCaptures };
  enum class Gate { None, Softplus, Qwen, Sigmoid, Kda };

  struct Sizes {
    Shape tokens;
    int64_t requests, heads, key_heads, key, value;
    int64_t decays;  // For each head.

    int64_t update_size() const { return heads * (decays + value) + key_heads * key; }
    int64_t scratch_size() const { return (value + 3) * key + value; }
  };

  struct Step {
    int64_t token, head;
    float *query, *key, *decays, *change;
  };

  static Sizes sizes_of(const Operands& operands) {
    const Tensor& query = operands.input(0, kStateTypes);
    const int64_t inner = operands.has_input(kKey) ? 2 : 1;
    require_rank(query, "the query", inner + 1, inner + (operands.has_input(kEnds) ? 1 : 2));
    Sizes sizes = {query.shape().slice(0, query.rank() - inner)};
    if (operands.has_input(kState)) require_rank(operands.input(kState), "initial_state", 4);
    if (operands.has_input(kKey)) require_rank(operands.input(kValue), "the value", query.rank());
    const Shape& values = operands.input(operands.has_input(kKey) ? kValue : kState).shape();
    sizes.heads = values[operands.has_input(kKey) ? query.rank() - 2 : 1];
    sizes.value = values[operands.has_input(kKey) ? query.rank() - 1 : 2];
    sizes.key = operands.has_input(kKey) ? query.shape().back() : values.back();
    const int64_t width = query.shape().product(sizes.tokens.rank(), query.rank());
    const int64_t keys = operands.has_input(kKey) ? width : (width - checked_multiply(sizes.heads, sizes.value)) / 2;
    if (keys <= 0 || Shape{sizes.heads, sizes.key, sizes.value, 64}.element_count() == 0 || keys % sizes.key != 0 ||
        sizes.heads % (keys / sizes.key) != 0 ||
        (!operands.has_input(kKey) && (width - sizes.heads * sizes.value) % 2 != 0)) {
      fail_argument("the query is {}, which does not fit {} heads with keys of {} and values of {}.", query,
                    sizes.heads, sizes.key, sizes.value);
    }
    sizes.key_heads = keys / sizes.key;
    sizes.decays =
        operands.has_input(kDecay) && operands.input(kDecay).rank() > sizes.tokens.rank() + 1 ? sizes.key : 1;
    if (!operands.has_input(kEnds) && sizes.tokens.rank() == 1 && !operands.has_input(kState))
      fail_argument("without cu_seqlens it needs initial_state, which tells the size of the batch.");
    sizes.requests = operands.has_input(kEnds)  ? PackedRequests::count_in(operands, kEnds)
                     : sizes.tokens.rank() == 2 ? sizes.tokens[0]
                                                : operands.input(kState).shape()[0];
    return sizes;
  }

  void read_head(const float* given, int64_t size, float factor, float* copy) const {
    double squares = 0;
    for (int64_t i = 0; i < size && normalizes_; ++i) squares += double{given[i]} * given[i];
    if (normalizes_) factor /= static_cast<float>(std::sqrt(squares + 1e-12));
    for (int64_t i = 0; i < size; ++i) copy[i] = given[i] * factor;
  }

  float decay_of(const Context& context, const Sizes& sizes, const Step& step, int64_t feature) const {
    if (!context.has_input(kDecay)) return 1;
    const int64_t own = step.head * sizes.decays + feature;
    const float given = context.input(kDecay).data<float>()[step.token * sizes.heads * sizes.decays + own];
    if (gate_ == Gate::None) return std::exp(given);
    const Tensor& biases = context.input(kGateBiases);
    const float x = given + biases.data<float>()[biases.size() == sizes.heads ? step.head : own];
    const float factor = std::exp(context.input(kLogFactors).data<float>()[step.head]);
    return std::exp(gate_ >= Gate::Sigmoid ? least_decay_ * logistic(factor * x)
                                           : -factor * (std::max(x, 0.0F) + std::log1p(std::exp(-std::fabs(x)))));
  }

  void advance(const Context& context, const Sizes& sizes, const Step& step, float* state) const {
    const int64_t keys = sizes.key_heads * sizes.key;
    const int64_t values = sizes.heads * sizes.value;
    const auto part = [&](int input, int64_t width) {
      return context.has_input(kKey) ? context.input(input).data<float>() + step.token * width
                                     : context.input(0).data<float>() + step.token * (2 * keys + values) + input * keys;
    };
    const int64_t key_start = step.head / (sizes.heads / sizes.key_heads) * sizes.key;
    read_head(part(0, keys) + key_start, sizes.key, scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<float>(sizes.key)),
              step.query);
    read_head(part(kKey, keys) + key_start, sizes.key, 1, step.key);
    for (int64_t i = 0; i < sizes.key; ++i)
      step.decays[i] = i < sizes.decays ? decay_of(context, sizes, step, i) : step.decays[0];
    const int64_t number = step.token * sizes.heads + step.head;
    float rate = context.has_input(kRate) ? context.input(kRate).data<float>()[number] : 1;
    if (context.has_input(kRate) && squashes_rate_) rate = logistic(rate);
    const float* value = part(kValue, values) + step.head * sizes.value;
    for (int64_t j = 0; j < sizes.value; ++j, state += sizes.key) {
      const auto dot = [&](const float* with) {
        return static_cast<float>(sum_of_terms(sizes.key, [&](int64_t i) { return state[i] * with[i]; }));
      };
      for (int64_t i = 0; i < sizes.key; ++i) state[i] *= step.decays[i];
      const float change = step.change[j] = rate * (value[j] - (context.has_input(kRate) ? dot(step.key) : 0));
      for (int64_t i = 0; i < sizes.key; ++i) state[i] += change * step.key[i];
      context.output(0).data<float>()[number * sizes.value + j] = dot(step.query);
    }
  }

  // A request's record has all decays, then all keys, and then all changes.
  void record(const Sizes& sizes, const Step& step, int64_t slot, float* updates) const {
    const int64_t sharers = sizes.heads / sizes.key_heads;
    std::copy_n(step.decays, sizes.decays, updates + (slot * sizes.heads + step.head) * sizes.decays);
    updates += capacity_ * sizes.heads * sizes.decays;
    if (step.head % sharers == 0)
      std::copy_n(step.key, sizes.key, updates + (slot * sizes.key_heads + step.head / sharers) * sizes.key);
    updates += capacity_ * sizes.key_heads * sizes.key;
    std::copy_n(step.change, sizes.value, updates + (slot * sizes.heads + step.head) * sizes.value);
  }

  int64_t capacity_;
  Gate gate_;
  bool squashes_rate_;
  bool normalizes_;
  float scale_;
  float least_decay_;
};

// A depthwise convolution over each request's past samples and its new ones.
class VarlenCausalConv final : public Operator {
 public:
  explicit VarlenCausalConv(const Node& node)
      : capacity_(update_capacity_of(node, kCaptured)),
        dilation_(node.attributes.bounded("dilation", 1, 1)),
        swish_(node.attributes.choice<int>("activation", {"none", "silu", "swish"}) != 0) {
    if (node.inputs.size() > kCaptured + 1)
      fail_graph("it has kernel_delta, which only ONNX Runtime's CUDA provider takes. Export it for the CPU.");
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kStateTypes), "the input", 2);
    require_rank(plan.input_like_first(kWeights), "the weight", 3);
    const TypeSet type = {plan.input(0).type()};
    const int64_t channels = plan.input(0).shape()[1];
    const int64_t taps = std::max<int64_t>(plan.input(kWeights).shape()[2], 1);
    const int64_t requests = PackedRequests::count_in(plan, kEnds);
    require_shape(plan.input(kWeights), "the weight", {channels, 1, taps});
    require_if_given(plan, kBias, "the bias", type, {channels});
    require_if_given(plan, kState, "initial_state", type, {requests, channels, checked_multiply(taps - 1, dilation_)});
    require_if_given(plan, kCaptured, "capture_count", {ElementType::Int32}, {requests});
    plan.set_output_like(0, plan.input(0));
    plan.set_output_like(1, plan.input(kState));
    plan.set_output(2, plan.input(0).type(), {requests, capacity_, channels});
  }

  void run(Context& context) const override {
    const Shape& states = context.input(kState).shape();
    const int64_t channels = states[1];
    const int64_t history = states[2];
    const int64_t taps = context.input(kWeights).shape()[2];
    const PackedRequests requests(&context.input(kEnds), states[0], context.input(0).shape()[0]);
    context.threads().for_ranges(
        states[0] * channels, taps * context.input(0).shape()[0] + history + 1, [&](int64_t first, int64_t last) {
          for (int64_t line = first; line < last; ++line) {
            const int64_t request = line / channels;
            const int64_t channel = line % channels;
            const int64_t start = requests.first(request) * channels + channel;
            const auto sample = [&](int64_t time) {
              return time < history ? context.input(kState).data<float>()[line * history + time]
                                    : context.input(0).data<float>()[start + (time - history) * channels];
            };
            for (int64_t time = 0; time < requests.length(request); ++time) {
              float sum = context.has_input(kBias) ? context.input(kBias).data<float>()[channel] : 0;
              for (int64_t tap = 0; tap < taps; ++tap)
                sum += context.input(kWeights).data<float>()[channel * taps + tap] * sample(time + tap * dilation_);
              context.output(0).data<float>()[start + time * channels] = swish_ ? sum * logistic(sum) : sum;
            }
            for (int64_t i = 0; i < history; ++i)
              context.output(1).data<float>()[line * history + i] = sample(requests.length(request) + i);
            const int64_t captured = requests.captured(context.optional_input(kCaptured), request, capacity_);
            for (int64_t i = 0; i < capacity_ && context.has_output(2); ++i)
              context.output(2).data<float>()[(request * capacity_ + i) * channels + channel] =
                  i < captured ? sample(history + i) : 0;
          }
        });
  }

 private:
  enum Input { kWeights = 1, kEnds, kBias, kState, kCaptured };

  int64_t capacity_;
  int64_t dilation_;
  bool swish_;
};

}  // namespace

void register_packed_states(Registry& registry) {
  registry.add<GatedDeltaNet>("com.microsoft.GatedDeltaNet")
      .inputs(1, 11)
      .outputs(1, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"beta_activation", "chunk_size", "gate_activation", "gate_lower_bound", "qk_l2_norm", "scale",
                   "state_update_capacity", "update_rule"});
  registry.add<VarlenCausalConv>("com.microsoft.VarlenCausalConvWithState")
      .inputs(5, 8)
      .optional_inputs({3})
      .outputs(2, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"activation", "delta_offset", "dilation", "group_size", "state_update_capacity"});
}

}  // namespace loadstone
