// The standard's Attention and FlexAttention.
#include "ops/attention/heads.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Attention final : public OperatorWith<StandardAttentionAttributes> {
 public:
  explicit Attention(const Node& node) : OperatorWith(node) {
    if ((node.input(kPastKey) == nullptr) != (node.input(kPastValue) == nullptr))
      fail_graph("it needs both past_key and past_value, or neither.");
    if (node.input(kPastKey) != nullptr && node.input(kLengths) != nullptr)
      fail_graph("it cannot take both a past and nonpad_kv_seqlen.");
  }

  void prepare(Planning& plan) const override {
    const ElementType type = plan.input(0, kFloats).type();
    plan.input_like_first(1);
    if (computes_in_float32(type) != computes_in_float32(plan.input(2, kFloats).type())) plan.input_like_first(2);
    if (plan.has_input(kMask)) plan.input(kMask, kNumbers | kBooleans);

    Scratch scratch;
    HeadAttention attention = recent_of(plan);
    for (const int which : {0, 1}) {
      Heads& heads = which == 0 ? attention.keys : attention.values;
      heads.shape =
          appended_shape(plan.optional_input(kPastKey + which), which == 0 ? "past_key" : "past_value", heads);
      plan.set_output(1 + which, heads.tensor.type(), heads.shape);
      if (plan.has_input(kPastKey) && !plan.has_output(1 + which)) scratch.take(ElementType::Float64, heads.shape);
    }
    if (plan.has_input(kLengths))
      require_shape(plan.input(kLengths, {ElementType::Int64}), "nonpad_kv_seqlen", {attention.queries.shape[0]});
    plan.set_output(3, type, attention.score_shape());
    plan.set_output(0, type, attention.output_shape(plan.input(0).rank()));
    attention.take_scratch(scratch, plan.thread_count());
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    Scratch scratch(context);
    HeadAttention attention = recent_of(context);
    for (const int which : {0, 1}) {
      Heads& heads = which == 0 ? attention.keys : attention.values;
      const Tensor* past = context.optional_input(kPastKey + which);
      if (past == nullptr && !context.has_output(1 + which)) continue;
      heads = append_heads(context.threads(), past, heads,
                           context.has_output(1 + which)
                               ? context.output(1 + which)
                               : scratch.take(heads.tensor.type(), appended_shape(past, "", heads)));
    }
    Tensor mask;
    if (const Tensor* given = attention.biases[0];
        given != nullptr && given->type() != ElementType::Bool && given->type() != context.input(0).type()) {
      attention.biases[0] = &(mask = given->cast(context.input(0).type()));
    }
    if (context.has_output(3)) attention.scores = &context.output(3);

    const int64_t keys = attention.keys.shape[Heads::kPosition];
    const int64_t queries = attention.queries.shape[Heads::kPosition];
    // A cache of fixed capacity is read only as far as it is used. A mask or the scores have an entry for every key.
    if (context.has_input(kLengths) && !context.has_input(kMask) && !context.has_output(3)) {
      int64_t used = 0;
      for (int64_t item = 0; item < context.input(kLengths).size(); ++item)
        used = std::max(used, unpadded_length(context.input(kLengths), item, keys));
      attention.keys = attention.keys.part(Heads::kPosition, 0, used);
      attention.values = attention.values.part(Heads::kPosition, 0, used);
    }
    const int64_t past = context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0;
    attention.run(context.threads(), attention.take_scratch(scratch, context.threads().count()),
                  Heads::of(context.output_operand(0), "", attributes_.query_heads), [&](int64_t item, int64_t query) {
                    const int64_t length =
                        context.has_input(kLengths) ? unpadded_length(context.input(kLengths), item, keys) : keys;
                    const int64_t position = query + (context.has_input(kLengths) ? length - queries : past);
                    const int64_t reach = keys + queries;
                    return KeyRange{
                        attributes_.left_window < 0 ? 0 : position - std::min(attributes_.left_window, reach),
                        attributes_.right_window < 0
                            ? length
                            : std::min(length, position + std::min(attributes_.right_window, reach) + 1)};
                  });
  }

 private:
  enum Input { kMask = 3, kPastKey, kPastValue, kLengths };

  // With the new keys and values alone.
  HeadAttention recent_of(const Operands& operands) const {
    return {.queries = Heads::of(operands.input_operand(0), "Q", attributes_.query_heads),
            .keys = Heads::of(operands.input_operand(1), "K", attributes_.key_heads),
            .values = Heads::of(operands.input_operand(2), "V", attributes_.key_heads),
            .scale = attributes_.scale,
            .softcap = attributes_.softcap,
            .biases = {operands.optional_input(kMask)},
            .stage = static_cast<HeadAttention::Stage>(attributes_.score_mode)};
  }
};

void expand_flex_attention(Expansion& e) {
  const auto size_of_axis = [&](Variable* value, int64_t axis) {
    return e("Shape", {value}, {{"start", axis}, {"end", axis + 1}});
  };
  const auto precise = [&](Variable* value) {
    if (e.attributes().has("softmax_precision")) return e.cast(value, e.attributes().element_type("softmax_precision"));
    return e("loadstone.Widen", {value});
  };
  const auto modified = [&](std::string_view name, Variable* value) {
    return std::ranges::count(e.node().subgraphs, name, &Subgraph::attribute) > 0 ? e.call(name, value) : value;
  };
  Variable* heads = size_of_axis(e.input(0), 1);
  Variable* shared_heads =
      e("Div", {e("Range", {e.integer(0), heads, e.integer(1)}), e("Div", {heads, size_of_axis(e.input(1), 1)})});
  const auto per_head = [&](Variable* value) { return e("Gather", {precise(value), shared_heads}, {{"axis", 1}}); };

  Variable* scores =
      e("MatMul", {precise(e.input(0)), e("Transpose", {per_head(e.input(1))}, {{"perm", Shape{0, 1, 3, 2}}})});
  scores = e.attributes().has("scale")
               ? e("Mul", {scores, e.like(e.attributes().get<float>("scale"), scores)})
               : e("Div", {scores, e("Sqrt", {e("CastLike", {size_of_axis(e.input(0), 3), scores})})});
  Variable* weights = modified("prob_mod", e("Softmax", {modified("score_mod", scores)}));
  e.give(e("CastLike", {e("MatMul", {weights, per_head(e.input(2))}), e.input(0)}));
}

}  // namespace

void register_standard_attention(Registry& registry) {
  registry.add<Attention>("Attention")
      .since(23)
      .inputs(3, 7)
      .outputs(1, 4)
      .keeps_type()
      .widens(kHalves)
      .strided_inputs({0, 1, 2})
      .attributes({"is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode",
                   "right_window_size", "scale", "softcap", "softmax_precision"});
  registry.expand("ai.onnx.preview.FlexAttention", expand_flex_attention)
      .inputs(3)
      .attributes({"prob_mod", "scale", "score_mod", "softmax_precision"});
}

}  // namespace loadstone
