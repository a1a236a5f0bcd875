// ONNX Runtime's attention for text generation. Each item of the batch has its own length, and its keys and values
// lie at the start of a cache that may have room to spare. A layer that shares another's cache has no new keys or
// values.
#include "kernels/dispatch.h"
#include "ops/attention/heads.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class GroupQueryAttention final : public Operator, GroupQueryInputs {
 public:
  explicit GroupQueryAttention(const Node& node)
      : heads_(node.attributes.bounded("num_heads", std::nullopt, 1)),
        key_heads_(node.attributes.bounded("kv_num_heads", std::nullopt, 1)),
        scale_(attention_scale_of(node)),
        softcap_(node.attributes.real("softcap", 0)),
        window_(node.attributes.bounded("local_window_size", -1, -1)),
        causal_(node.attributes.flag("causal", true)),
        rotates_(node.attributes.flag("do_rotary", false)),
        interleaved_(node.attributes.flag("rotary_interleaved", false)),
        smooth_(node.attributes.integer("smooth_softmax", 0) == 1),
        stage_(node.attributes.bounded("qk_output", 0, 0, 2) == 2 ? HeadAttention::Stage::Weights
                                                                  : HeadAttention::Stage::Biased),
        epsilons_{node.attributes.real("q_norm_epsilon", node.attributes.real("qk_norm_epsilon", 1e-6F)),
                  node.attributes.real("k_norm_epsilon", node.attributes.real("qk_norm_epsilon", 1e-6F))} {
    for (const int first : {kKey, kPastKey, kCosines, kQueryNorm}) {
      if ((node.input(first) == nullptr) != (node.input(first + 1) == nullptr))
        fail_graph("it needs both inputs {} and {}, or neither.", first, first + 1);
    }
    if (rotates_ && node.input(kCosines) == nullptr) fail_graph("do_rotary needs cos_cache and sin_cache.");
    for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
      if (node.attributes.get_or<std::string>(name, "NONE") != "NONE")
        fail_graph("it sets \"{}\", but Loadstone has no quantized cache. Export it without that.", name);
    }
    if (node.attributes.integer("kv_cache_bit_width", 0) != 0)
      fail_graph("it sets \"kv_cache_bit_width\", but Loadstone has no quantized cache. Export it without that.");
    if (node.input(kKeyScale) != nullptr || node.input(kValueScale) != nullptr ||
        node.input(kQueryLengths) != nullptr || node.attributes.flag("sliding_window_cache", false)) {
      fail_graph(
          "it has a quantized cache, a sliding cache or query_seqlens, which Loadstone does not support. Export it "
          "without that.");
    }
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the query", 3);
    for (const int input : {kKey, kValue, kCosines, kSines, kBias, kSinks, kQueryNorm, kKeyNorm}) {
      if (plan.has_input(input)) plan.input_like_first(input);
    }
    Scratch scratch;
    const Parts parts = parts_of(plan, scratch, plan.thread_count());
    scratch.reserve_in(plan);
    const Shape& queries = parts.attention.queries.shape;
    if (plan.input(kLastPositions, {ElementType::Int32}).size() != queries[0])
      fail_argument("seqlens_k is {}, but the batch has {} items.", plan.input(kLastPositions), queries[0]);
    if (rotates_) {
      require_rank(plan.input(kCosines), "cos_cache", 2);
      require_shape(plan.input(kSines), "sin_cache", plan.input(kCosines).shape());
      if (plan.input(kCosines).shape()[1] > queries.back() / 2)
        fail_argument("cos_cache is {}, but a head has only {} features.", plan.input(kCosines), queries.back());
    }
    // Of a first prompt, only the first position counts.
    const bool is_first_prompt = queries[2] == parts.attention.keys.shape[2];
    if (plan.has_input(kPositions) && (plan.input(kPositions, {ElementType::Int64}).size() == 0 || !is_first_prompt))
      require_shape(plan.input(kPositions), "position_ids", {queries[0], queries[2]});
    if (plan.has_input(kSinks)) require_shape(plan.input(kSinks), "head_sink", {heads_});
    for (const int input : {kQueryNorm, kKeyNorm}) {
      if (plan.has_input(input)) require_shape(plan.input(input), "a norm's weight", {queries.back()});
    }
    const ElementType type = plan.input(0).type();
    plan.set_output(0, type, parts.attention.output_shape(3));
    plan.set_output(1, type, parts.cache_shape);
    plan.set_output(2, type, parts.cache_shape);
    plan.set_output(3, type, parts.attention.score_shape());
  }

  void run(Context& context) const override {
    Scratch scratch(context);
    Parts parts = parts_of(context, scratch, context.threads().count());
    HeadAttention& attention = parts.attention;
    const int64_t batch = attention.queries.shape[0];
    const int64_t steps = attention.queries.shape[Heads::kPosition];
    const int64_t total = attention.keys.shape[Heads::kPosition];
    const std::array<Heads, 2> caches = {Heads::of(context.has_output(1) ? context.output(1) : parts.caches[0]),
                                         Heads::of(context.has_output(2) ? context.output(2) : parts.caches[1])};
    const bool adjusts = rotates_ || context.has_input(kQueryNorm);
    const Heads queries = adjusts ? Heads::of(parts.queries) : attention.queries;
    if (adjusts) copy_heads(context.threads(), attention.queries, queries);

    for (int64_t item = 0; item < batch; ++item) {
      const auto [past, end] = span_of(context, item, steps, total);
      for (const int which : {0, 1})
        fill_cache(context, kPastKey + which, parts.recent[which], caches[which], item,
                   shares_cache(context) ? end : past);
      if (!adjusts) continue;
      adjust(context, kQueryNorm, queries, item, past);
      if (!shares_cache(context)) adjust(context, kKeyNorm, caches[0].part(Heads::kPosition, past, steps), item, past);
    }

    attention.queries = queries;
    attention.keys = caches[0].part(Heads::kPosition, 0, total);
    attention.values = caches[1].part(Heads::kPosition, 0, total);
    if (smooth_) std::fill_n(parts.no_sinks, heads_, 0.0F);
    attention.sinks = context.has_input(kSinks) ? context.input(kSinks).data<float>()
                      : smooth_                 ? parts.no_sinks
                                                : nullptr;
    if (context.has_output(3)) attention.scores = &context.output(3);
    attention.run(context.threads(), parts.scratch, Heads::of(context.output_operand(0), "", heads_),
                  [&](int64_t item, int64_t query) {
                    const KeyRange recent = span_of(context, item, steps, total);
                    const int64_t end = causal_ ? std::min(recent.first + query + 1, recent.end) : recent.end;
                    return KeyRange{window_ >= 0 ? end - window_ : 0, end};
                  });
  }

 private:
  struct Parts {
    HeadAttention attention;  // Its keys and values have only their shape, which includes the past.
    std::array<Heads, 2> recent;
    Shape cache_shape;
    std::array<Tensor, 2> caches;  // For those that are not outputs.
    Tensor queries;
    float* no_sinks;
    float* scratch;
  };

  static bool shares_cache(const Operands& operands) {
    return operands.has_input(kKey) && operands.input(kKey).size() == 0;
  }

  Parts parts_of(const Operands& operands, Scratch& scratch, int thread_count) const {
    Parts parts = {{.scale = scale_,
                    .softcap = softcap_,
                    .biases = {operands.optional_input(kBias)},
                    .stage = stage_,
                    .hidden_score = 0}};
    HeadAttention& attention = parts.attention;
    const bool is_packed = !operands.has_input(kKey);
    const Heads first = Heads::of(operands.input_operand(0), "the query", heads_ + (is_packed ? 2 * key_heads_ : 0));
    attention.queries = first.part(Heads::kHead, 0, heads_);
    const int64_t total = operands.integer(kTotal, "total_sequence_length");
    if (total < first.shape[Heads::kPosition])
      fail_argument("total_sequence_length is {}, but the query alone is {}.", total, first.tensor);
    if (total > INT32_MAX) fail_argument("total_sequence_length is {}, but must fit an int32.", total);

    parts.cache_shape = {first.shape[0], key_heads_, total, first.shape.back()};
    for (const int which : {0, 1}) {
      const Heads& recent = parts.recent[which] =
          is_packed ? first.part(Heads::kHead, heads_ + which * key_heads_, key_heads_)
                    : Heads::of(operands.input_operand(kKey + which), "the key or value", key_heads_);
      if (recent.shape !=
          Shape{first.shape[0], key_heads_, shares_cache(operands) ? 0 : first.shape[2], first.shape[3]})
        fail_argument("the query is {}, which does not fit a key or value of {}.", first.tensor, recent.tensor);
      const Tensor* past = operands.optional_input(kPastKey + which);
      appended_shape(past, "the past", recent);
      if (past != nullptr) require_shape(*past, "past_value", operands.input(kPastKey).shape());
      if (past != nullptr) parts.cache_shape[Heads::kPosition] = std::max(total, past->shape()[Heads::kPosition]);
      if (!operands.has_output(1 + which)) parts.caches[which] = scratch.take(ElementType::Float32, parts.cache_shape);
    }
    attention.keys.shape = attention.values.shape = {first.shape[0], key_heads_, total, first.shape.back()};
    parts.queries = scratch.take(ElementType::Float32, attention.queries.shape);
    parts.no_sinks = scratch.take<float>(heads_);
    parts.scratch = attention.take_scratch(scratch, thread_count);
    return parts;
  }

  static KeyRange span_of(const Context& context, int64_t item, int64_t steps, int64_t total) {
    const int64_t stored = context.has_input(kPastKey) ? context.input(kPastKey).shape()[Heads::kPosition] : 0;
    return span_in_cache(context.input(kLastPositions).data<int32_t>()[item], steps, total, stored,
                         shares_cache(context));
  }

  static void fill_cache(const Context& context, int past_input, const Heads& recent, const Heads& cache, int64_t item,
                         int64_t past) {
    const auto of_item = [&](const Heads& heads, int64_t first, int64_t count) {
      return heads.part(Heads::kBatch, item, 1).part(Heads::kPosition, first, count);
    };
    const int64_t steps = recent.shape[Heads::kPosition];
    if (past > 0)
      copy_heads(context.threads(), of_item(Heads::of(context.input(past_input)), 0, past), of_item(cache, 0, past));
    copy_heads(context.threads(), of_item(recent, 0, steps), of_item(cache, past, steps));
    for (int64_t head = 0; head < cache.shape[Heads::kHead]; ++head) {
      std::fill(cache.at<float>(item, head, past + steps), cache.at<float>(item, head, cache.shape[Heads::kPosition]),
                0.0F);
    }
  }

  // Normalizes and rotates one item's new queries or keys in place.
  void adjust(const Context& context, int norm_input, const Heads& heads, int64_t item, int64_t past) const {
    const int64_t steps = heads.shape[Heads::kPosition];
    const int64_t features = heads.shape.back();
    const bool is_first_prompt = steps == context.integer(kTotal, "total_sequence_length");
    context.threads().for_ranges(steps, 4 * heads.shape[Heads::kHead] * features, [&](int64_t first, int64_t last) {
      for (int64_t step = first; step < last; ++step) {
        for (int64_t head = 0; head < heads.shape[Heads::kHead]; ++head) {
          float* row = heads.at<float>(item, head, step);
          if (std::array<float, 2> statistics{}; context.has_input(norm_input)) {
            kernels::table().layer_norm(row, context.input(norm_input).data<float>(), nullptr,
                                        epsilons_[norm_input - kQueryNorm], false, row, features, statistics.data());
          }
          if (!rotates_) continue;
          int64_t position = past + step;
          if (const Tensor* given = context.optional_input(kPositions)) {
            position = is_first_prompt ? wrapping_add(*given->data<int64_t>(), step)
                                       : given->data<int64_t>()[item * steps + step];
          }
          const Rotation rotation = {context.input(kCosines).shape()[1], interleaved_};
          rotation.apply(row, angles_at(context.input(kCosines), position), angles_at(context.input(kSines), position),
                         row, features);
        }
      }
    });
  }

  int64_t heads_;
  int64_t key_heads_;
  std::optional<double> scale_;
  float softcap_;
  int64_t window_;
  bool causal_;
  bool rotates_;
  bool interleaved_;
  bool smooth_;
  HeadAttention::Stage stage_;
  std::array<float, 2> epsilons_;
};

}  // namespace

void register_group_query_attention(Registry& registry) {
  registry.add<GroupQueryAttention>("com.microsoft.GroupQueryAttention")
      .inputs(7, 17)
      .optional_inputs({1, 2, 3, 4})
      .outputs(1, 4)
      .plans_with({6})
      .keeps_type()
      .widens(kHalves)
      .strided_inputs({0, 1, 2})
      .attributes({"causal", "do_rotary", "k_norm_epsilon", "k_quant_type", "kv_cache_bit_width", "kv_num_heads",
                   "local_window_size", "num_heads", "q_norm_epsilon", "qk_norm_epsilon", "qk_output",
                   "rotary_interleaved", "scale", "sliding_window_cache", "smooth_softmax", "softcap", "v_quant_type"});
}

}  // namespace loadstone
