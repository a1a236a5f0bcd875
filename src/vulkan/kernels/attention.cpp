// The attention operators, and rotary embeddings. Those in src/ops/attention say what each input means.
#include <limits>

#include "ops/shapes.h"
#include "vulkan/kernels/heads.h"
#include "vulkan/kernels/passes.h"

namespace loadstone::vulkan {
namespace {

Kernel load_fused_attention(Loading& loading) {
  return [attributes = loading.node.attributes](KernelContext& context) {
    const auto in_order = [](const View& view, const Shape& order) {
      return order.empty() ? view : view.transposed(order);
    };
    const auto input = [&](int index) {
      return in_order(input_view(context, index), attributes.integers(message("order{}", index)));
    };
    Attending attending = {
        .queries = input(0),
        .keys = input(1),
        .values = input(2),
        .output = in_order(output_view(context, 0), inverse_permutation(attributes.integers("output_order"))),
        .unseeing = std::numeric_limits<float>::quiet_NaN()};
    Shape swap = identity_permutation(attending.keys.shape.rank());
    std::swap(swap[swap.rank() - 2], swap.back());
    attending.keys = attending.keys.transposed(swap);
    // Without any key, the product is an empty sum.
    if (context.input(2).size() == 0) attending.unseeing = 0;
    if (context.has_input(3)) attending.mask = input_view(context, 3);
    auto scale = attributes.get<float>("scale");
    for (int i = 4; i < context.input_count(); ++i) scale *= *context.input(i).data<float>();
    attending.scale = scale;
    attend(context, attending);
  };
}

Attending of_item(Attending attending, int64_t item, int64_t keys) {
  for (View* view : {&attending.queries, &attending.keys, &attending.values, &attending.output})
    *view = view->part(Heads::kBatch, item, 1);
  for (View* view : {&attending.keys, &attending.values}) *view = view->part(Heads::kPosition, 0, keys);
  return attending;
}

Kernel load_standard_attention(Loading& loading) {
  return [attributes = loading.node.attributes, scale = attention_scale_of(loading.node)](KernelContext& context) {
    enum Input : int { kMask = 3, kPastKey, kPastValue, kLengths };
    const int64_t heads = attributes.integer("q_num_heads", 0);
    const int64_t key_heads = attributes.integer("kv_num_heads", 0);
    const Attending all = {.queries = input_heads(context, 0, heads),
                           .keys = with_past(context, kPastKey, input_heads(context, 1, key_heads), 1),
                           .values = with_past(context, kPastValue, input_heads(context, 2, key_heads), 2),
                           .output = output_heads(context, 0, heads),
                           .scale = scale,
                           .softcap = attributes.real("softcap", 0)};
    const int64_t left = std::min(attributes.integer("left_window_size", -1), kAllKeys);
    const int64_t right =
        attributes.flag("is_causal", false) ? 0 : std::min(attributes.integer("right_window_size", -1), kAllKeys);
    const auto attend_from = [&](Attending some, int64_t first_position, int64_t first_item) {
      if (left >= 0) some.first_key = first_position - left;
      if (right >= 0) some.end_key = first_position + right + 1;
      attend_by_head(context, some, kMask, first_item);
    };
    if (!context.has_input(kLengths))
      return attend_from(all, context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0, 0);
    for (int64_t item = 0; item < context.input(kLengths).size(); ++item) {
      const int64_t length = unpadded_length(context.input(kLengths), item, all.keys.shape[Heads::kPosition]);
      attend_from(of_item(all, item, length), length - all.queries.shape[Heads::kPosition], item);
    }
  };
}

Kernel load_multi_head_attention(Loading& loading) {
  return [attributes = loading.node.attributes, scale = attention_scale_of(loading.node)](KernelContext& context) {
    enum Input : int { kBias = 3, kScoreBias = 5, kPastKey, kPastValue };
    const auto heads = attributes.get<int64_t>("num_heads");
    std::array<View, 3> views;
    int64_t biased = 0;
    for (int i = 0; i < 3; biased += heads * views[i++].shape.back()) {
      const View given = views[i] = input_heads(context, i, heads);
      if (!context.has_input(kBias) || context.input(i).rank() != 3) continue;
      View bias = View::dense(context.input_memory(kBias), {heads, 1, given.shape.back()});
      bias.offset = biased;
      map(context, {given, bias}, {{shader::kAdd, {0, 1}}}, views[i] = scratch_view(context, given.shape));
    }
    Attending attending = {.queries = views[0],
                           .keys = with_past(context, kPastKey, views[1], 1),
                           .values = with_past(context, kPastValue, views[2], 2),
                           .output = output_heads(context, 0, heads),
                           .scale = scale};
    if (attributes.flag("unidirectional", false) && views[0].shape[Heads::kPosition] > 1)
      attending.end_key = attending.keys.shape[Heads::kPosition] - views[1].shape[Heads::kPosition] + 1;
    attend_by_head(context, attending, kScoreBias);
  };
}

class GroupQueryKernel : GroupQueryInputs {
 public:
  explicit GroupQueryKernel(const Node& node)
      : heads_(node.attributes.get<int64_t>("num_heads")),
        key_heads_(node.attributes.get<int64_t>("kv_num_heads")),
        scale_(attention_scale_of(node)),
        attributes_(node.attributes) {}

  void operator()(KernelContext& context) const {
    const bool is_packed = !context.has_input(kKey);
    const View first = input_heads(context, 0, heads_ + (is_packed ? 2 * key_heads_ : 0));
    const auto recent = [&](int which) {
      return is_packed ? first.part(Heads::kHead, heads_ + which * key_heads_, key_heads_)
                       : input_heads(context, kKey + which, key_heads_);
    };
    const int64_t steps = first.shape[Heads::kPosition];
    const int64_t total = context.integer(kTotal, "total_sequence_length");
    const int64_t stored = context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0;
    const auto cache = [&](int output) {
      return context.has_output(output)
                 ? output_view(context, output)
                 : scratch_view(context, {first.shape[0], key_heads_, std::max(total, stored), first.shape.back()});
    };
    const Attending all = {.queries = first.part(Heads::kHead, 0, heads_),
                           .keys = cache(1),
                           .values = cache(2),
                           .output = output_heads(context, 0, heads_),
                           .scale = scale_,
                           .softcap = attributes_.real("softcap", 0)};
    const bool shares_cache = !is_packed && context.input(kKey).size() == 0;
    const bool rotates = attributes_.flag("do_rotary", false);
    for (int64_t item = 0; item < first.shape[0]; ++item) {
      const auto [past, end] =
          span_in_cache(context.input(kLastPositions).data<int32_t>()[item], steps, total, stored, shares_cache);
      const int64_t kept = shares_cache ? end : past;
      fill_cache(context, kPastKey, recent(0), all.keys, item, kept, rotates);
      fill_cache(context, kPastValue, recent(1), all.values, item, kept, false);
      Attending own = of_item(all, item, end);
      if (rotates) {
        const View given = std::exchange(own.queries, scratch_view(context, own.queries.shape));
        rotate_from(context, given, past, own.queries);
      }
      if (attributes_.flag("causal", true)) own.end_key = past + 1;
      if (const int64_t window = attributes_.integer("local_window_size", -1); window >= 0) own.window = window;
      attend_by_head(context, own, kBias, item);
    }
  }

 private:
  void rotate_from(KernelContext& context, const View& input, int64_t position, const View& output) const {
    const Rotation rotation = {context.input(kCosines).shape()[1], attributes_.flag("rotary_interleaved", false)};
    rotate(context, input, {rotation, kCosines, position}, output);
  }

  void fill_cache(KernelContext& context, int past_input, const View& recent, const View& cache, int64_t item,
                  int64_t past, bool rotates) const {
    const auto stretch = [&](const View& heads, int64_t first, int64_t end) {
      return heads.part(Heads::kBatch, item, 1).part(Heads::kPosition, first, end - first);
    };
    const int64_t steps = recent.shape[Heads::kPosition];
    if (past > 0) copy(context, stretch(input_view(context, past_input), 0, past), stretch(cache, 0, past));
    if (rotates) {
      rotate_from(context, stretch(recent, 0, steps), past, stretch(cache, past, past + steps));
    } else {
      copy(context, stretch(recent, 0, steps), stretch(cache, past, past + steps));
    }
    fill_with_zeros(context, stretch(cache, past + steps, cache.shape[Heads::kPosition]));
  }

  int64_t heads_;
  int64_t key_heads_;
  std::optional<double> scale_;
  Attributes attributes_;
};

Kernel load_rotary_embedding(Loading& loading) {
  return [attributes = loading.node.attributes, is_standard = loading.node.domain.empty()](KernelContext& context) {
    const int cosines = is_standard ? 1 : 2;
    const int positions = is_standard ? 3 : 1;
    const int64_t heads =
        rotary_head_count(attributes.integer("num_heads", 0), is_standard, context.input(0), context.input(cosines));
    const View input = input_heads(context, 0, heads);
    const int64_t rotated = attributes.integer("rotary_embedding_dim", 0);
    Rotating rotating = {{(rotated != 0 ? rotated : input.shape.back()) / 2, attributes.flag("interleaved", false)},
                         cosines};
    if (!context.has_input(positions)) {
      rotating.position_steps[0] = input.shape[Heads::kPosition];
    } else {
      rotating.positions = input_view(context, positions);
      if (!is_first_position_alone(context.input(positions), is_standard)) rotating.position_steps[1] = 0;
    }
    rotate(context, input, rotating, output_heads(context, 0, heads));
  };
}

std::string refusal_of_results(const Node& node) {
  return node.outputs[0] == nullptr || (node.outputs.size() > 3 && node.outputs[3] != nullptr) ? "it gives its scores"
                                                                                               : "";
}

std::string refusal_of_group_query(const Node& node) {
  const auto is_extra = [&](size_t input) { return input != GroupQueryInputs::kBias && node.input(input) != nullptr; };
  for (size_t input = GroupQueryInputs::kPositions; input < node.inputs.size(); ++input) {
    if (is_extra(input)) return message("it has input {}", input);
  }
  return node.attributes.integer("smooth_softmax", 0) == 1 ? "it has smooth_softmax" : refusal_of_results(node);
}

}  // namespace

void add_attention_kernels(KernelSet& kernels) {
  // Its inputs after the mask are scales.
  kernels.add("loadstone.Attention", load_fused_attention).heavy().host_inputs = ~0b1111U;
  kernels.add("Attention", load_standard_attention).heavy().plans_with({6}).unless(refusal_of_results);
  kernels.add("com.microsoft.MultiHeadAttention", load_multi_head_attention).heavy().unless(refusal_of_results);
  kernels.add("com.microsoft.GroupQueryAttention", [](Loading& loading) { return GroupQueryKernel(loading.node); })
      .heavy()
      .plans_with({GroupQueryInputs::kLastPositions})
      .unless(refusal_of_group_query);
  kernels.add("RotaryEmbedding", load_rotary_embedding).integers_in({3});
  kernels.add("com.microsoft.RotaryEmbedding", load_rotary_embedding).integers_in({1});
}

}  // namespace loadstone::vulkan
