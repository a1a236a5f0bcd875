// The attention operators, and rotary embeddings. Those in src/ops/attention say what each input means.
#include <limits>

#include "gpu/kernels/heads.h"
#include "gpu/kernels/passes.h"
#include "ops/shapes.h"

namespace loadstone::gpu {
namespace {

Kernel load_fused_attention(LoadContext& load) {
  return [&attributes = attributes_of<FusedAttentionAttributes>(load.op)](KernelContext& context) {
    const auto in_order = [](const View& view, const Shape& order) {
      return order.empty() ? view : view.transposed(order);
    };
    const auto input = [&](int index) { return in_order(input_view(context, index), attributes.input_orders[index]); };
    AttentionArguments attention = {
        .queries = input(0),
        .keys = input(1),
        .values = input(2),
        .output = in_order(output_view(context, 0), inverse_permutation(attributes.output_order)),
        .empty_result = std::numeric_limits<float>::quiet_NaN()};
    Shape swap = identity_permutation(attention.keys.shape.rank());
    std::swap(swap[swap.rank() - 2], swap.back());
    attention.keys = attention.keys.transposed(swap);
    // Without any key, the product is an empty sum.
    if (context.input(2).size() == 0) attention.empty_result = 0;
    if (context.has_input(3)) attention.mask = input_view(context, 3);
    float scale = attributes.scale;
    for (int i = 4; i < context.input_count(); ++i) scale *= *context.input(i).data<float>();
    attention.scale = scale;
    attend(context, attention);
  };
}

// A table for AttentionArguments::spans. `span_of(operands, item)` is called in each run.
template <class SpanOf>
Memory spans_in_each_run(KernelContext& context, int64_t batch, int64_t capacity, SpanOf span_of) {
  return context.run_table(2 * batch, [=](const Operands& operands, std::span<int32_t> table) {
    int64_t used = 0;
    for (int64_t item = 0; item < batch; ++item) {
      const KeyRange span = span_of(operands, item);
      table[2 * item] = narrow(span.first);
      table[2 * item + 1] = narrow(span.end);
      used = std::max(used, span.end);
    }
    return static_cast<double>(used) / static_cast<double>(std::max<int64_t>(capacity, 1));
  });
}

enum StandardInput : int { kStandardMask = 3, kStandardPastKey, kStandardPastValue, kStandardLengths };

Kernel load_standard_attention(LoadContext& load) {
  return [&attributes = attributes_of<StandardAttentionAttributes>(load.op)](KernelContext& context) {
    AttentionArguments attention = {
        .queries = input_heads(context, 0, attributes.query_heads),
        .keys = with_past(context, kStandardPastKey, input_heads(context, 1, attributes.key_heads), 1),
        .values = with_past(context, kStandardPastValue, input_heads(context, 2, attributes.key_heads), 2),
        .output = output_heads(context, 0, attributes.query_heads),
        .scale = attributes.scale,
        .softcap = attributes.softcap};
    const int64_t past =
        context.has_input(kStandardPastKey) ? context.input(kStandardPastKey).shape()[Heads::kPosition] : 0;
    if (attributes.left_window >= 0) attention.first_key = past - std::min(attributes.left_window, kAllKeys);
    if (attributes.right_window >= 0) attention.end_key = past + std::min(attributes.right_window, kAllKeys) + 1;
    if (context.has_input(kStandardLengths)) {
      const int64_t keys = attention.keys.shape[Heads::kPosition];
      const int64_t queries = attention.queries.shape[Heads::kPosition];
      attention.spans =
          spans_in_each_run(context, attention.queries.shape[0], keys, [=](const Operands& operands, int64_t item) {
            const int64_t length = unpadded_length(operands.input(kStandardLengths), item, keys);
            return KeyRange{length - queries, length};
          });
    }
    attend_by_head(context, attention, kStandardMask);
  };
}

Kernel load_multi_head_attention(LoadContext& load) {
  return [&attributes = attributes_of<MultiHeadAttributes>(load.op)](KernelContext& context) {
    enum Input : int { kBias = 3, kScoreBias = 5, kPastKey, kPastValue };
    const int64_t heads = attributes.heads;
    std::array<View, 3> views;
    int64_t biased = 0;
    for (int i = 0; i < 3; biased += heads * views[i++].shape.back()) {
      const View given = views[i] = input_heads(context, i, heads);
      if (!context.has_input(kBias) || context.input(i).rank() != 3) continue;
      View bias = View::dense(context.input_memory(kBias), {heads, 1, given.shape.back()});
      bias.offset = biased;
      map(context, {given, bias}, {{shader::kAdd, {0, 1}}}, views[i] = scratch_view(context, given.shape));
    }
    AttentionArguments attention = {.queries = views[0],
                                    .keys = with_past(context, kPastKey, views[1], 1),
                                    .values = with_past(context, kPastValue, views[2], 2),
                                    .output = output_heads(context, 0, heads),
                                    .scale = attributes.scale};
    if (attributes.is_causal && views[0].shape[Heads::kPosition] > 1)
      attention.end_key = attention.keys.shape[Heads::kPosition] - views[1].shape[Heads::kPosition] + 1;
    attend_by_head(context, attention, kScoreBias);
  };
}

// The lengths are data, so the launches depend only on the shapes and on the cache's capacity.
class GroupQueryKernel : GroupQueryInputs {
 public:
  explicit GroupQueryKernel(const LoadContext& load) : attributes_(attributes_of<GroupQueryAttributes>(load.op)) {}

  void operator()(KernelContext& context) const {
    const int64_t heads = attributes_.heads;
    const int64_t key_heads = attributes_.key_heads;
    const bool is_packed = !context.has_input(kKey);
    const View first = input_heads(context, 0, heads + (is_packed ? 2 * key_heads : 0));
    const auto recent = [&](int which) {
      return is_packed ? first.part(Heads::kHead, heads + which * key_heads, key_heads)
                       : input_heads(context, kKey + which, key_heads);
    };
    const int64_t batch = first.shape[Heads::kBatch];
    const int64_t steps = first.shape[Heads::kPosition];
    const int64_t stored = context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0;
    const int64_t capacity = std::max(checked_total_length(context, steps), stored);
    const bool shares_cache = !is_packed && context.input(kKey).size() == 0;
    const Memory spans = spans_in_each_run(context, batch, capacity, [=](const Operands& operands, int64_t item) {
      return span_in_cache(operands.input(kLastPositions).data<int32_t>()[item], steps,
                           checked_total_length(operands, steps), stored, shares_cache);
    });
    const auto cache = [&](int which, const View& added) {
      const View present = context.has_output(1 + which)
                               ? output_view(context, 1 + which)
                               : scratch_view(context, {batch, key_heads, capacity, first.shape.back()});
      append_to_cache(context, kPastKey + which, added, spans, present);
      return present;
    };
    AttentionArguments attention = {.queries = rotated(context, first.part(Heads::kHead, 0, heads), spans),
                                    .keys = cache(0, rotated(context, recent(0), spans)),
                                    .values = cache(1, recent(1)),
                                    .output = output_heads(context, 0, heads),
                                    .scale = attributes_.scale,
                                    .softcap = attributes_.softcap,
                                    .spans = spans};
    if (attributes_.is_causal) attention.end_key = 1;
    if (attributes_.window >= 0) attention.window = attributes_.window;
    attend_by_head(context, attention, kBias);
  }

 private:
  View rotated(KernelContext& context, const View& heads, const Memory& spans) const {
    if (!attributes_.rotates) return heads;
    const View result = scratch_view(context, heads.shape);
    rotate(context, heads,
           {.rotation = {context.input(kCosines).shape()[1], attributes_.interleaved},
            .cosines = kCosines,
            .positions = View{spans, {heads.shape[Heads::kBatch], 1}, {2, 0}}},
           result);
    return result;
  }

  const GroupQueryAttributes& attributes_;
};

Kernel load_rotary_embedding(LoadContext& load) {
  return [&attributes = attributes_of<RotaryAttributes>(load.op)](KernelContext& context) {
    const int positions = attributes.positions_input;
    const int64_t heads = rotary_head_count(attributes.heads, attributes.is_standard, context.input(0),
                                            context.input(attributes.cosines_input));
    const View input = input_heads(context, 0, heads);
    const int64_t features = attributes.rotated_features != 0 ? attributes.rotated_features : input.shape.back();
    RotaryArguments rotary = {{features / 2, attributes.interleaved}, attributes.cosines_input};
    if (!context.has_input(positions)) {
      rotary.position_steps[0] = input.shape[Heads::kPosition];
    } else {
      rotary.positions = input_view(context, positions);
      if (!is_first_position_alone(context.input(positions), attributes.is_standard)) rotary.position_steps[1] = 0;
    }
    rotate(context, input, rotary, output_heads(context, 0, heads));
  };
}

std::string refusal_of_results(const Node& node, const Operator& /*op*/) {
  return node.outputs[0] == nullptr || (node.outputs.size() > 3 && node.outputs[3] != nullptr) ? "it gives its scores"
                                                                                               : "";
}

std::string refusal_of_group_query(const Node& node, const Operator& op) {
  const auto is_extra = [&](size_t input) { return input != GroupQueryInputs::kBias && node.input(input) != nullptr; };
  for (size_t input = GroupQueryInputs::kPositions; input < node.inputs.size(); ++input) {
    if (is_extra(input)) return message("it has input {}", input);
  }
  if (attributes_of<GroupQueryAttributes>(op).slides) return "it has a sliding cache";
  return attributes_of<GroupQueryAttributes>(op).has_smooth_softmax ? "it has smooth_softmax"
                                                                    : refusal_of_results(node, op);
}

}  // namespace

void add_attention_kernels(KernelSet& kernels) {
  // Its inputs after the mask are scales.
  kernels.add("loadstone.Attention", load_fused_attention).multiplies({0, 1, 2}).claim.host_inputs = ~0b1111U;
  kernels.add("Attention", load_standard_attention)
      .multiplies({0, 1, 2, kStandardPastKey, kStandardPastValue})
      .reads_in_each_run({kStandardLengths})
      .unless(refusal_of_results);
  kernels.add("loadstone.MultiHeadAttention", load_multi_head_attention)
      .multiplies({0, 1, 2})
      .unless(refusal_of_results);
  kernels.add("com.microsoft.GroupQueryAttention", [](LoadContext& load) { return GroupQueryKernel(load); })
      .multiplies({0, 1, 2})
      .reads_in_each_run({GroupQueryInputs::kLastPositions, GroupQueryInputs::kTotal})
      .unless(refusal_of_group_query);
  kernels.add("RotaryEmbedding", load_rotary_embedding).integers_in({3});
  kernels.add("com.microsoft.RotaryEmbedding", load_rotary_embedding).integers_in({1});
}

}  // namespace loadstone::gpu
