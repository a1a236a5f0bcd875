// ONNX Runtime's MultiHeadAttention, and the operators that add a projection or a shared cache to it.
#include "ops/attention/heads.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

class MultiHeadAttention final : public OperatorWith<MultiHeadAttributes> {
 public:
  explicit MultiHeadAttention(const Node& node) : OperatorWith(node) {
    if ((node.input(kPastKey) == nullptr) != (node.input(kPastValue) == nullptr))
      fail_graph("it needs both past_key and past_value, or neither.");
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the query", 3);
    for (const int input : {1, 2, int{kBias}, int{kScoreBias}}) {
      if (plan.has_input(input)) plan.input_like_first(input);
    }
    Scratch scratch;
    Parts parts = parts_of(plan, scratch, plan.thread_count());
    scratch.reserve_in(plan);
    const ElementType type = plan.input(0).type();
    plan.set_output(0, type, parts.attention.output_shape(3));
    plan.set_output(1, type, parts.attention.keys.shape);
    plan.set_output(2, type, parts.attention.values.shape);
    plan.set_output(3, type, parts.attention.score_shape());
  }

  void run(Context& context) const override {
    Scratch scratch(context);
    Parts parts = parts_of(context, scratch, context.threads().count());
    HeadAttention& attention = parts.attention;
    const std::array<Heads*, 3> views = {&attention.queries, &attention.keys, &attention.values};
    int64_t offset = 0;
    for (int i = 0; i < 3; ++i) {
      Heads recent = Heads::of(context.input_operand(i), "", attributes_.heads);
      if (is_biased(context, i)) recent = add_bias(context, i, offset, parts.biased[i]);
      offset += attributes_.heads * recent.shape.back();
      const Tensor* past = i > 0 ? context.optional_input(kPastKey + i - 1) : nullptr;
      const bool is_output = i > 0 && context.has_output(i);
      *views[i] = past != nullptr || is_output
                      ? append_heads(context.threads(), past, recent, is_output ? context.output(i) : parts.appended[i])
                      : recent;
    }
    if (context.has_input(kPadding)) {
      write_padding(context.input(kPadding), parts.padding);
      attention.biases[1] = &parts.padding;
    }
    if (context.has_output(3)) attention.scores = &context.output(3);
    const int64_t past = context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0;
    const bool causal = attributes_.is_causal && attention.queries.shape[Heads::kPosition] > 1;
    attention.run(context.threads(), parts.scratch, Heads::of(context.output_operand(0), "", attributes_.heads),
                  [&](int64_t, int64_t query) { return KeyRange{0, causal ? past + query + 1 : INT64_MAX}; });
  }

 private:
  enum Input { kBias = 3, kPadding, kScoreBias, kPastKey, kPastValue };

  struct Parts {
    HeadAttention attention;  // The shapes include the past.
    std::array<Tensor, 3> biased, appended;
    Tensor padding;
    float* scratch;
  };

  // Keys and values of rank 4 come from a cache, and have their bias already.
  static bool is_biased(const Operands& operands, int input) {
    return operands.has_input(kBias) && operands.input(input).rank() == 3;
  }

  Parts parts_of(const Operands& operands, Scratch& scratch, int thread_count) const {
    Parts parts = {{.scale = attributes_.scale,
                    .biases = {operands.optional_input(kScoreBias)},
                    .stage = HeadAttention::Stage::Biased}};
    HeadAttention& attention = parts.attention;
    const std::array<Heads*, 3> views = {&attention.queries, &attention.keys, &attention.values};
    int64_t features = 0;
    for (int i = 0; i < 3; ++i) {
      Heads& view = *views[i] =
          Heads::of(operands.input_operand(i), std::array{"the query", "the key", "the value"}[i], attributes_.heads);
      features = checked_add(features, checked_multiply(attributes_.heads, view.shape.back()));
      if (is_biased(operands, i)) parts.biased[i] = scratch.take(ElementType::Float32, view.tensor.shape());
      if (i == 0 || !operands.has_input(kPastKey)) continue;
      view.shape = appended_shape(&operands.input(kPastKey + i - 1), i == 1 ? "past_key" : "past_value", view);
      if (!operands.has_output(i)) parts.appended[i] = scratch.take(ElementType::Float32, view.shape);
    }
    if (operands.has_input(kBias)) require_shape(operands.input(kBias), "the bias", {features});
    if (operands.has_input(kPadding)) {
      parts.padding = scratch.take(
          ElementType::Float32, padding_shape(operands.input(kPadding, {ElementType::Int32}), attention.score_shape()));
    }
    parts.scratch = attention.take_scratch(scratch, thread_count);
    return parts;
  }

  Heads add_bias(const Context& context, int input, int64_t offset, Tensor& sum) const {
    const StridedLoop loop(sum.shape(), {strides_of(context.input_operand(input)), {0, 0, 1}, strides_of(sum.shape())});
    if (sum.size() > 0) {
      map_float_pairs(context.threads(), loop, kernels::Binary::Add, context.input(input).data<float>(),
                      context.input(kBias).data<float>() + offset, sum.data<float>());
    }
    return Heads::of({sum}, "", attributes_.heads);
  }

  // The mask is each item's end, perhaps followed by each one's start or by offsets for a GPU, or a flag for each key
  // or score.
  static Shape padding_shape(const Tensor& mask, const Shape& scores) {
    const int64_t batch = scores[0];
    if (mask.shape() == Shape{batch, scores[2], scores[3]}) return {batch, 1, scores[2], scores[3]};
    if (mask.shape() != Shape{batch} && mask.shape() != Shape{2 * batch} && mask.shape() != Shape{3 * batch + 2} &&
        mask.shape() != Shape{batch, scores[3]} && mask.shape() != Shape{batch, 1}) {
      fail_argument("the mask is {}, but must have the shape [{}], [{}], [{},{}] or [{},{},{}].", mask, batch,
                    2 * batch, batch, scores[3], batch, scores[2], scores[3]);
    }
    return {batch, 1, 1, scores[3]};
  }

  void write_padding(const Tensor& mask, Tensor& padding) const {
    const auto* given = mask.data<int32_t>();
    const int64_t batch = padding.shape()[0];
    const int64_t keys = padding.shape().back();
    for (int64_t i = 0; i < padding.size(); ++i) {
      const int64_t row = i / keys;
      const bool kept = mask.rank() > 1
                            ? given[mask.shape().back() == keys ? i : row] > 0
                            : i % keys < given[row] && (mask.size() != 2 * batch || i % keys >= given[batch + row]);
      padding.data<float>()[i] = kept ? 0 : attributes_.masked_score;
    }
  }
};

// Without a key, the query is [batch][position][head][3][feature]. Without a value, the key is so, with 2.
void unpack_heads(Expansion& e, std::vector<Variable*>& inputs) {
  const int64_t packed = inputs[1] == nullptr ? 0 : 1;
  if (inputs[2] != nullptr) {
    if (packed == 0) fail_graph("it has a value, but no key.");
    return;
  }
  Variable* whole = inputs[packed];
  for (int64_t i = packed; i < 3; ++i) {
    Variable* heads = e("Gather", {whole, e.integer(i - packed)}, {{"axis", 3}});
    inputs[i] = e("Reshape", {heads, e.integers({0, 0, -1})});
  }
}

// The used positions of a cache. `sources` says for each item, beam and position which beam has it.
Variable* used_part(Expansion& e, Variable* cache, Variable* length, Variable* sources) {
  const auto cut = [&](Variable* whole) { return e("Slice", {whole, e.integers({0}), length, e.integers({2})}); };
  if (sources == nullptr) return cut(cache);
  Variable* beams = e.size_of(sources, 1);
  Variable* firsts = e.unsqueeze(e("Mul", {e.count_to(e.size_of(sources, 0)), beams}), {1, 2});
  // One beam needs no table, so its content may be anything.
  Variable* own =
      e("Where", {e("Equal", {beams, e.integer(1)}), e.integer(0), e.cast(cut(sources), ElementType::Int64)});
  Variable* rows = e.unsqueeze(e("Flatten", {e("Add", {own, firsts})}, {{"axis", 2}}), {1, 3});
  Variable* used = cut(cache);
  return e("GatherElements", {used, e("Expand", {rows, e("Shape", {used})})});
}

// `inputs` are those of MultiHeadAttention. With past_sequence_length, the past has room for the new positions.
void attend_to_heads(Expansion& e, std::vector<Variable*> inputs) {
  enum Input { kPastKey = 6, kPastLength = 8, kSources, kAll };
  inputs.resize(kAll);
  unpack_heads(e, inputs);
  const Attributes attributes = e.attributes({"mask_filter_value", "num_heads", "scale", "unidirectional"});
  std::vector<Variable*> plain(inputs.begin(), inputs.begin() + kPastLength);
  if (inputs[kPastLength] == nullptr || inputs[kPastKey] == nullptr || inputs[kPastKey + 1] == nullptr)
    return e.become("loadstone.MultiHeadAttention", plain, attributes);
  Variable* length = e("Reshape", {e.cast(inputs[kPastLength], ElementType::Int64), e.integers({1})});
  for (const size_t past : {kPastKey + 0, kPastKey + 1})
    plain[past] = used_part(e, inputs[past], length, inputs[kSources]);
  const std::vector<Variable*> outputs =
      e.several(e.wants(3) ? 4 : 3, "loadstone.MultiHeadAttention", plain, attributes);
  e.give(outputs[0]);
  if (e.wants(3)) e.give(3, outputs[3]);
  for (const size_t output : {1, 2}) {
    Variable* recent = e("Slice", {outputs[output], length, e.integers({INT64_MAX}), e.integers({2})});
    Variable* starts = e("Expand", {length, e.sizes_of(recent, 0, 1)});
    e.give(output, e("TensorScatter", {inputs[kPastKey + output - 1], recent, starts}));
  }
}

void expand_masked_attention(Expansion& e) {
  enum Input { kMask = 3, kScoreBias, kPastKey, kPastValue, kPastLength, kBeams, kSources, kBias };
  std::vector<Variable*> inputs = {e.input(0), e.input(1), e.input(2)};
  if (inputs[1] == nullptr) inputs = e.several(3, "Split", {e.input(0)}, {{"axis", -1}});
  for (const size_t input : {kBias, kMask, kScoreBias, kPastKey, kPastValue, kPastLength, kSources})
    inputs.push_back(e.input(input));
  attend_to_heads(e, inputs);
}

// `projected` is the queries, keys and values side by side. The past and the present hold keys and values stacked.
void attend_to_projection(Expansion& e, Variable* projected, Variable* mask, Variable* past, Variable* score_bias) {
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (e.attributes().flag(name, false))
      fail_graph("it sets \"{}\", which Loadstone does not support. Export it without that.", name);
  }
  const Shape sizes = e.attributes().integers("qkv_hidden_sizes");
  std::vector<Variable*> inputs =
      e.several(3, "Split", {projected, sizes.empty() ? nullptr : e.integers(sizes)}, {{"axis", -1}});
  inputs.insert(inputs.end(), {nullptr, mask, score_bias});
  if (past != nullptr)
    inputs.insert(inputs.end(), {e("Gather", {past, e.integer(0)}), e("Gather", {past, e.integer(1)})});
  const std::vector<Variable*> outputs =
      e.several(e.wants(1) ? 3 : 1, "com.microsoft.MultiHeadAttention", inputs,
                e.attributes({"num_heads", "scale", "mask_filter_value", "unidirectional"}));
  e.give(outputs[0]);
  if (!e.wants(1)) return;
  Variable* first = e.integers({0});
  e.give(1, e("Concat", {e("Unsqueeze", {outputs[1], first}), e("Unsqueeze", {outputs[2], first})}, {{"axis", 0}}));
}

void expand_attention(Expansion& e) {
  attend_to_projection(e, e.plus(e("MatMul", {e.input(0), e.input(1)}), e.input(2)), e.input(3), e.input(4),
                       e.input(5));
}

void expand_quantized_attention(Expansion& e) {
  Variable* projected = e("com.microsoft.MatMulIntegerToFloat",
                          {e.input(0), e.input(1), e.input(3), e.input(4), e.input(6), e.input(7), e.input(2)});
  attend_to_projection(e, projected, e.input(5), e.input(8), nullptr);
}

}  // namespace

void register_multi_head_attention(Registry& registry) {
  registry.add<MultiHeadAttention>("loadstone.MultiHeadAttention")
      .inputs(3, 8)
      .outputs(1, 4)
      .keeps_type()
      .widens(kHalves)
      .strided_inputs({0, 1, 2});
  registry.expand("com.microsoft.MultiHeadAttention", [](Expansion& e) { attend_to_heads(e, e.node().inputs); })
      .inputs(1, 10)
      .outputs(1, 4)
      .attributes({"mask_filter_value", "num_heads", "scale", "unidirectional"});
  registry.expand("com.microsoft.DecoderMaskedMultiHeadAttention", expand_masked_attention)
      .inputs(1, 11)
      .outputs(1, 4)
      .attributes({"mask_filter_value", "num_heads", "output_qk", "past_present_share_buffer", "scale"});
  registry.expand("com.microsoft.Attention", expand_attention)
      .inputs(2, 7)
      .outputs(1, 2)
      .attributes({"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "qkv_hidden_sizes",
                   "rotary_embedding_dim", "scale", "unidirectional"});
  registry.expand("com.microsoft.QAttention", expand_quantized_attention)
      .inputs(5, 9)
      .outputs(1, 2)
      .attributes(
          {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale", "unidirectional"});
}

}  // namespace loadstone
