// The operators of models that carry a state of fixed size instead of a cache.
#include <cmath>

#include "base/copy.h"
#include "ops/attention/heads.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

void refuse_for_gpus(const Attributes& attributes, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (attributes.flag(name, false))
      fail_graph("it sets \"{}\", which only ONNX Runtime's CUDA provider has. Export it for the CPU.", name);
  }
}

class LinearAttention final : public Operator {
 public:
  explicit LinearAttention(const Node& node)
      : query_heads_(node.attributes.bounded("q_num_heads", std::nullopt, 1)),
        key_heads_(node.attributes.bounded("kv_num_heads", std::nullopt, 1)),
        state_heads_(node.attributes.bounded("v_num_heads", 0, 0)),
        scale_(node.attributes.real("scale", 0)) {
    const auto rule = node.attributes.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
    if ((node.input(kDecay) != nullptr) != (rule == Rule::GatedDelta || rule == Rule::Gated) ||
        (node.input(kRate) != nullptr) != (rule == Rule::GatedDelta || rule == Rule::Delta)) {
      fail_graph("the gated rules, and only they, take a decay; the delta rules, and only they, take beta.");
    }
    if (!node.domain.empty()) {
      refuse_for_gpus(node.attributes, {"state_window"});
      state_heads_ = std::exchange(key_heads_, 0);
      if (std::max(query_heads_, state_heads_) % std::min(query_heads_, state_heads_) != 0)
        fail_graph("{} query heads and {} value heads do not fit each other.", query_heads_, state_heads_);
    } else if (query_heads_ % key_heads_ != 0 || state_heads_ % key_heads_ != 0 ||
               (state_heads_ > 0 && query_heads_ != key_heads_)) {
      fail_graph("{} query heads, {} key heads and {} value heads do not fit each other.", query_heads_, key_heads_,
                 state_heads_);
    }
    if (state_heads_ == 0) state_heads_ = key_heads_;
  }

  void prepare(Planning& plan) const override {
    constexpr TypeSet kTypes = kHalves | kFloat32;
    require_rank(plan.input(0, kTypes), "the query", 3);
    require_rank(plan.input_like_first(2), "the value", 3);
    const Shape tokens = plan.input(0).shape().slice(0, 2);
    const int64_t key_size = Heads::of(plan.input_operand(0), "the query", query_heads_).shape.back();
    const int64_t value_size = Heads::of(plan.input_operand(2), "the value", state_heads_).shape.back();
    const auto check = [&](int input, std::string_view role, int64_t width, int64_t other_width) {
      if (plan.has_input(input) && plan.input_like_first(input).shape() != joined(tokens, {other_width})) {
        require_shape(plan.input(input), role, joined(tokens, {width}));
      }
    };
    require_rank(plan.input(1), "the key", 3);
    const int64_t key_heads = key_heads_of(plan, key_size);
    check(1, "the key", (state_heads_ % key_heads == 0 ? key_heads : state_heads_) * key_size, -1);
    check(2, "the value", state_heads_ * value_size, -1);
    check(kDecay, "the decay", state_heads_, checked_multiply(state_heads_, key_size));
    check(kRate, "beta", state_heads_, 1);
    const Shape matrices = {state_heads_, key_size, value_size};
    if (plan.has_input(kPast)) require_shape(plan.input(kPast, kTypes), "past_state", joined({tokens[0]}, matrices));
    const ElementType state_type = plan.input(plan.has_input(kPast) ? kPast : 0).type();
    plan.set_output(0, plan.input(0).type(), joined(tokens, {checked_multiply(output_heads(), value_size)}));
    plan.set_output(1, state_type, joined({tokens[0]}, matrices));
    plan.set_output(2, state_type, joined(tokens, matrices));
    plan.set_scratch<float>(checked_multiply(plan.thread_count(), value_size));
  }

  void run(Context& context) const override {
    Tensor& states = context.output(1);
    context.has_input(kPast) ? copy_tensor(context.input(kPast), states) : fill_with_zeros(states);
    const Shape& shape = states.shape();
    context.threads()
        .for_cost(states.size() * context.input(0).shape()[1])
        .for_each(shape[0] * shape[1], [&](int64_t number, int thread) {
          float* state = states.data<float>() + number * shape[2] * shape[3];
          for (int64_t step = 0, steps = context.input(0).shape()[1]; step < steps; ++step) {
            context.threads().throw_if_cancelled();
            advance(context, number / shape[1] * steps + step, number % shape[1], state,
                    context.scratch<float>() + thread * shape[3]);
          }
        });
  }

 private:
  enum Input { kPast = 3, kDecay, kRate };
  enum class Rule { GatedDelta, Gated, Delta, Linear };

  int64_t output_heads() const { return std::max(query_heads_, state_heads_); }

  // ONNX Runtime's form has as many as the key is wide for.
  int64_t key_heads_of(const Operands& operands, int64_t key_size) const {
    return key_heads_ > 0 ? key_heads_
                          : std::max<int64_t>(operands.input(1).shape()[2] / std::max<int64_t>(key_size, 1), 1);
  }

  // One token's effect on one head's state, which is [key size][value size].
  void advance(const Context& context, int64_t token, int64_t head, float* state, float* update) const {
    const int64_t rows = context.output(1).shape()[2];
    const int64_t columns = context.output(1).shape()[3];
    const auto of_token = [&](int input) {
      return context.input(input).data<float>() + token * context.input(input).shape()[2];
    };
    const auto add_product = [&](const float* vector, float factor, float* sums) {
      for (int64_t i = 0; i < rows; ++i) {
        const float weight = vector[i] * factor;
        for (int64_t j = 0; j < columns; ++j) sums[j] += weight * state[i * columns + j];
      }
    };
    for (int64_t i = 0; i < rows && context.has_input(kDecay); ++i) {
      const float decay =
          std::exp(of_token(kDecay)[context.input(kDecay).shape()[2] == state_heads_ ? head : head * rows + i]);
      for (int64_t j = 0; j < columns; ++j) state[i * columns + j] *= decay;
    }
    const float* key = of_token(1) + head / (state_heads_ / key_heads_of(context, rows)) * rows;
    std::copy_n(of_token(2) + head * columns, columns, update);
    float rate = 1;
    if (context.has_input(kRate)) {
      add_product(key, -1, update);
      rate = of_token(kRate)[context.input(kRate).shape()[2] == 1 ? 0 : head];
    }
    for (int64_t i = 0; i < rows; ++i) {
      const float weight = key[i] * rate;
      for (int64_t j = 0; j < columns; ++j) state[i * columns + j] += weight * update[j];
    }

    const int64_t readers = output_heads() / state_heads_;
    for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
      float* output = context.output(0).data<float>() + (token * output_heads() + reader) * columns;
      std::fill_n(output, columns, 0.0F);
      add_product(of_token(0) + reader / (output_heads() / query_heads_) * rows,
                  scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<float>(rows)), output);
    }
    if (context.has_output(2))
      std::copy_n(state, rows * columns,
                  context.output(2).data<float>() + (token * state_heads_ + head) * rows * columns);
  }

  int64_t query_heads_;
  int64_t key_heads_;
  int64_t state_heads_;
  float scale_;
};

// A depthwise convolution over the past samples and the new ones.
class CausalConvWithState final : public Operator {
 public:
  explicit CausalConvWithState(const Node& node)
      : dilation_(node.attributes.bounded("dilation", 1, 1, INT64_MAX)),
        swish_(node.attributes.choice<int>("activation", {"none", "silu", "swish"}) != 0) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the input", 3);
    require_rank(plan.input_like_first(1), "the weight", 3);
    const Shape& shape = plan.input(0).shape();
    const int64_t taps = std::max<int64_t>(plan.input(1).shape()[2], 1);
    require_shape(plan.input(1), "the weight", {shape[1], 1, taps});
    if (plan.has_input(2)) require_shape(plan.input_like_first(2), "the bias", {shape[1]});
    const Shape state = {shape[0], shape[1], checked_multiply(taps - 1, dilation_)};
    if (plan.has_input(3)) require_shape(plan.input_like_first(3), "past_state", state);
    plan.set_output_like(0, plan.input(0));
    plan.set_output(1, plan.input(0).type(), state);
  }

  void run(Context& context) const override {
    const Shape& shape = context.input(0).shape();
    const int64_t length = shape[2];
    const int64_t taps = context.input(1).shape()[2];
    const int64_t history = (taps - 1) * dilation_;
    context.threads().for_ranges(
        shape[0] * shape[1], 2 * length * taps + history + 1, [&](int64_t first, int64_t last) {
          for (int64_t line = first; line < last; ++line) {
            const auto sample = [&](int64_t time) {
              if (time >= history) return context.input(0).data<float>()[line * length + time - history];
              return context.has_input(3) ? context.input(3).data<float>()[line * history + time] : 0;
            };
            const int64_t channel = line % shape[1];
            for (int64_t time = 0; time < length; ++time) {
              if (time % kSamplesPerCheck == kSamplesPerCheck - 1) context.threads().throw_if_cancelled();
              float sum = context.has_input(2) ? context.input(2).data<float>()[channel] : 0;
              for (int64_t tap = 0; tap < taps; ++tap)
                sum += context.input(1).data<float>()[channel * taps + tap] * sample(time + tap * dilation_);
              context.output(0).data<float>()[line * length + time] = swish_ ? sum / (1 + std::exp(-sum)) : sum;
            }
            for (int64_t i = 0; i < history; ++i)
              context.output(1).data<float>()[line * history + i] = sample(length + i);
          }
        });
  }

 private:
  static constexpr int64_t kSamplesPerCheck = 64;

  int64_t dilation_;
  bool swish_;
};

// With its channels last, it may have several axes of them.
void expand_causal_conv(Expansion& e) {
  refuse_for_gpus(e.attributes(),
                  {"input_channel_offset", "input_channels", "state_length", "state_update_capacity", "state_window"});
  e.attributes().bounded("ndim", 1, 1, 1);
  e.attributes().bounded("state_channels_last", -1, -1, -1);
  const bool channels_last = e.attributes().flag("channels_last", false);
  const auto turned = [&](Variable* value) { return e("Transpose", {value}, {{"perm", Shape{0, 2, 1}}}); };
  const auto channels_first = [&](Variable* value) {
    if (!channels_last || value == nullptr) return value;
    return turned(e.reshape(value, {e.sizes_of(value, 0, 2), e.sizes_of(e.input(1), 0, 1)}));
  };
  const std::vector<Variable*> outputs = e.several(
      2, "CausalConvWithState", {channels_first(e.input(0)), e.input(1), e.input(2), channels_first(e.input(3))},
      e.attributes({"activation", "dilation"}));
  for (const size_t i : {0, 1})
    e.give(i,
           channels_last ? e.reshape(turned(outputs[i]), {e.integers({0, 0}), e.sizes_of(e.input(0), 2)}) : outputs[i]);
}

}  // namespace

void register_linear_attention(Registry& registry) {
  registry.add<LinearAttention>("LinearAttention")
      .since(27)
      .inputs(3, 6)
      .outputs(2, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"chunk_size", "kv_num_heads", "q_num_heads", "scale", "update_rule", "v_num_heads"});
  registry.add<CausalConvWithState>("CausalConvWithState")
      .since(27)
      .inputs(2, 4)
      .outputs(2)
      .keeps_type()
      .widens(kHalves)
      .attributes({"activation", "dilation"});
  registry.add<LinearAttention>("com.microsoft.LinearAttention")
      .inputs(3, 6)
      .outputs(2)
      .keeps_type()
      .widens(kHalves)
      .attributes({"chunk_size", "kv_num_heads", "q_num_heads", "scale", "state_window", "update_rule"});
  registry.expand("com.microsoft.CausalConvWithState", expand_causal_conv)
      .inputs(2, 4)
      .outputs(2, 3)
      .attributes({"activation", "channels_last", "dilation", "input_channel_offset", "input_channels", "ndim",
                   "state_channels_last", "state_length", "state_update_capacity", "state_window"});
}

}  // namespace loadstone
