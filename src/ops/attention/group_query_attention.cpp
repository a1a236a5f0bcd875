// ONNX Runtime's attention for text generation. Each item of the batch has its own length, and its keys and values
// lie at the start of a cache that may have room to spare. A layer that shares another's cache has no new keys or
// values.
//
// The past and the present may be one buffer. A run then writes only the new positions and reads only the used ones, so
// its time does not depend on the capacity. A narrower cache stays so, and its used part is widened to attend.
#include "base/copy.h"
#include "kernels/dispatch.h"
#include "ops/attention/cache_format.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class GroupQueryAttention final : public OperatorWith<GroupQueryAttributes>, GroupQueryInputs {
 public:
  explicit GroupQueryAttention(const Node& node) : OperatorWith(node) {
    for (const int first : {kKey, kPastKey, kCosines, kQueryNorm}) {
      if ((node.input(first) == nullptr) != (node.input(first + 1) == nullptr))
        fail_graph("it needs both inputs {} and {}, or neither.", first, first + 1);
    }
    if (attributes_.rotates && node.input(kCosines) == nullptr) fail_graph("do_rotary needs cos_cache and sin_cache.");
    for (const int which : {0, 1}) {
      const std::string name = which == 0 ? "k_quant_type" : "v_quant_type";
      if ((node.attributes.choice<int>(name, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != 0) !=
          (node.input(kKeyScale + which) != nullptr))
        fail_graph("it needs both {} and input {}, or neither.", name, kKeyScale + which);
    }
    const bool is_quantized = node.input(kKeyScale) != nullptr || node.input(kValueScale) != nullptr;
    const int64_t bits = node.attributes.integer("kv_cache_bit_width", 0);
    if (bits != 0 && (!is_quantized || (bits != 4 && bits != 8)))
      fail_graph("kv_cache_bit_width is {}, but must be 4 or 8 for a quantized cache, and otherwise 0.", bits);
    if ((attributes_.slides || is_quantized) && node.input(kPastKey) == nullptr)
      fail_graph("a quantized or sliding cache needs past_key and past_value.");
    if (attributes_.slides && (attributes_.window < 1 || node.input(kBias) != nullptr || node.outputs.size() > 3))
      fail_graph("a sliding cache needs local_window_size, and takes no attention_bias or output_qk.");
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the query", 3);
    for (const int input : {kKey, kValue, kCosines, kSines, kBias, kSinks, kQueryNorm, kKeyNorm}) {
      if (plan.has_input(input)) plan.input_like_first(input);
    }
    Scratch scratch;
    // Scratch memory for a full cache serves every length, so one plan does.
    const Parts parts = parts_of(plan, scratch, plan.thread_count(), true);
    if (!plan.has_output(3) && !plan.has_input(kBias) && total_of(plan) <= longest_past(plan))
      plan.note_capacity(longest_past(plan));
    scratch.reserve_in(plan);
    const Shape& queries = parts.attention.queries.shape;
    if (plan.input(kLastPositions, {ElementType::Int32}).size() != queries[0])
      fail_argument("seqlens_k is {}, but the batch has {} items.", plan.input(kLastPositions), queries[0]);
    require_if_given(plan, kQueryLengths, "query_seqlens", {ElementType::Int32}, {queries[0]});
    if (attributes_.rotates) {
      require_rank(plan.input(kCosines), "cos_cache", 2);
      require_shape(plan.input(kSines), "sin_cache", plan.input(kCosines).shape());
      if (plan.input(kCosines).shape()[1] > queries.back() / 2)
        fail_argument("cos_cache is {}, but a head has only {} features.", plan.input(kCosines), queries.back());
    }
    if (plan.has_input(kSinks)) require_shape(plan.input(kSinks), "head_sink", {attributes_.heads});
    for (const int input : {kQueryNorm, kKeyNorm}) {
      if (plan.has_input(input)) require_shape(plan.input(input), "a norm's weight", {queries.back()});
    }
    const ElementType type = plan.input(0).type();
    plan.set_output(0, type, parts.attention.output_shape(3));
    for (const int output : {1, 2})
      plan.set_output(output, plan.has_input(kPastKey) ? plan.input(kPastKey).type() : type, parts.cache_shape);
    plan.set_output(3, type, parts.attention.score_shape());
  }

  void run(Context& context) const override {
    Scratch scratch(context);
    Parts parts = parts_of(context, scratch, context.threads().count(), false);
    HeadAttention& attention = parts.attention;
    const int64_t batch = attention.queries.shape[0];
    const int64_t steps = attention.queries.shape[Heads::kPosition];
    const int64_t total = total_of(context);
    // Every length is checked before the caller's cache is written.
    int64_t used = 0;
    for (int64_t item = 0; item < batch; ++item) used = std::max(used, rows_of(context, item, steps, total).end);

    if (attributes_.rotates || context.has_input(kQueryNorm)) {
      attention.queries = adjusted(context, kQueryNorm, attention.queries, parts.queries);
      if (!shares_cache(context)) parts.recent[0] = adjusted(context, kKeyNorm, parts.recent[0], parts.keys);
    }
    // A bias or the scores have an entry for every key, used or not.
    const int64_t keys = context.has_input(kBias) || context.has_output(3) ? total : used;
    for (const int which : {0, 1}) {
      const bool is_direct = context.has_output(1 + which) && !attributes_.slides;
      const Heads cache = Heads::of(is_direct ? context.output(1 + which) : parts.caches[which]);
      const CacheFormat format = format_for(context, which, attention.queries.shape.back());
      for (int64_t item = 0; item < batch; ++item) {
        const auto [past, end] = rows_of(context, item, steps, total);
        const Heads& recent = parts.recent[which];
        const int64_t added = context.has_input(kQueryLengths) ? std::min(end - past, recent.shape[Heads::kPosition])
                                                               : recent.shape[Heads::kPosition];
        append(context, kPastKey + which, format, recent.part(Heads::kPosition, 0, added), cache, item,
               shares_cache(context) ? end : past);
      }
      (which == 0 ? attention.keys : attention.values) =
          format.read(context.threads(), cache.part(Heads::kPosition, 0, keys), parts.widened[which]);
      if (attributes_.slides && context.has_output(1 + which))
        keep_latest(context, cache, context.output(1 + which), steps);
    }

    if (attributes_.has_smooth_softmax) std::fill_n(parts.no_sinks, attributes_.heads, 0.0F);
    attention.sinks = context.has_input(kSinks)        ? context.input(kSinks).data<float>()
                      : attributes_.has_smooth_softmax ? parts.no_sinks
                                                       : nullptr;
    if (context.has_output(3)) attention.scores = &context.output(3);
    attention.run(context.threads(), parts.scratch, Heads::of(context.output_operand(0), "", attributes_.heads),
                  [&](int64_t item, int64_t query) {
                    const KeyRange recent = rows_of(context, item, steps, total);
                    const int64_t end =
                        attributes_.is_causal ? std::min(recent.first + query + 1, recent.end) : recent.end;
                    return KeyRange{attributes_.window >= 0 ? end - attributes_.window : 0, end};
                  });
  }

 private:
  struct Parts {
    HeadAttention attention;  // Its keys and values have only their shape, which includes the past.
    std::array<Heads, 2> recent;
    Shape cache_shape;
    std::array<Tensor, 2> caches;   // For those that are not outputs, and for sliding ones with the new positions.
    std::array<float*, 2> widened;  // For caches that are not float32.
    Tensor queries;                 // This and the next are for normalized or rotated copies.
    Tensor keys;
    float* no_sinks;
    float* scratch;
  };

  static bool shares_cache(const Operands& operands) {
    return operands.has_input(kKey) && operands.input(kKey).size() == 0;
  }

  static int64_t total_of(const Operands& operands) { return operands.integer(kTotal, "total_sequence_length"); }

  static bool is_first_prompt_of(const Operands& operands, int64_t steps) {
    return steps == total_of(operands) && !operands.has_input(kQueryLengths);
  }

  static int64_t stored_positions(const Operands& operands) {
    return operands.has_input(kPastKey) ? operands.input(kPastKey).shape()[Heads::kPosition] : 0;
  }

  int64_t longest_past(const Operands& operands) const {
    return attributes_.slides ? INT32_MAX : stored_positions(operands);
  }

  static CacheFormat format_for(const Operands& operands, int which, int64_t features) {
    return {operands.has_input(kPastKey) ? operands.input(kPastKey + which).type() : ElementType::Float32,
            operands.optional_input(kKeyScale + which), features};
  }

  // With `for_full_cache`, it takes the scratch memory that the longest length would need.
  Parts parts_of(const Operands& operands, Scratch& scratch, int thread_count, bool for_full_cache) const {
    Parts parts = {{.scale = attributes_.scale,
                    .softcap = attributes_.softcap,
                    .biases = {operands.optional_input(kBias)},
                    .stage = attributes_.gives_weights ? HeadAttention::Stage::Weights : HeadAttention::Stage::Biased,
                    .hidden_score = 0}};
    HeadAttention& attention = parts.attention;
    const bool is_packed = !operands.has_input(kKey);
    const Heads first = Heads::of(operands.input_operand(0), "the query",
                                  attributes_.heads + (is_packed ? 2 * attributes_.key_heads : 0));
    attention.queries = first.part(Heads::kHead, 0, attributes_.heads);
    const int64_t total = checked_total_length(operands, first.shape[Heads::kPosition]);
    // Of a first prompt, only the first position counts.
    if (operands.has_input(kPositions) && (operands.input(kPositions, {ElementType::Int64}).size() == 0 ||
                                           !is_first_prompt_of(operands, first.shape[Heads::kPosition])))
      require_shape(operands.input(kPositions), "position_ids", {first.shape[0], first.shape[Heads::kPosition]});

    parts.cache_shape = {first.shape[0], attributes_.key_heads, total, first.shape.back()};
    for (const int which : {0, 1}) {
      const Heads& recent = parts.recent[which] =
          is_packed ? first.part(Heads::kHead, attributes_.heads + which * attributes_.key_heads, attributes_.key_heads)
                    : Heads::of(operands.input_operand(kKey + which), "the key or value", attributes_.key_heads);
      if (recent.shape !=
          Shape{first.shape[0], attributes_.key_heads, shares_cache(operands) ? 0 : first.shape[2], first.shape[3]})
        fail_argument("the query is {}, which does not fit a key or value of {}.", first.tensor, recent.tensor);
      const Tensor* past = operands.optional_input(kPastKey + which);
      if (past != nullptr) {
        const CacheFormat format = format_for(operands, which, first.shape.back());
        check_past(*past, operands.input(kPastKey), recent, format);
        parts.cache_shape.back() = format.row_size();
        parts.cache_shape[Heads::kPosition] = std::max(attributes_.slides ? 0 : total, stored_positions(operands));
      }
    }
    Shape room = parts.cache_shape;
    if (attributes_.slides) {
      if (room[Heads::kPosition] < attributes_.window || shares_cache(operands))
        fail_argument("a sliding cache must hold its window of {} and get new keys, but is {}.", attributes_.window,
                      operands.input(kPastKey));
      room[Heads::kPosition] += first.shape[Heads::kPosition];
    }
    const ElementType type = operands.has_input(kPastKey) ? operands.input(kPastKey).type() : ElementType::Float32;
    const int64_t keys = for_full_cache || attributes_.slides ? room[Heads::kPosition] : total;
    attention.keys.shape = attention.values.shape = {first.shape[0], attributes_.key_heads, keys, first.shape.back()};
    for (const int which : {0, 1}) {
      if (!operands.has_output(1 + which) || attributes_.slides) parts.caches[which] = scratch.take(type, room);
      parts.widened[which] =
          scratch.take<float>(type != ElementType::Float32 ? attention.keys.shape.element_count() : 0);
    }
    parts.keys = scratch.take(ElementType::Float32, parts.recent[0].shape);
    parts.queries = scratch.take(ElementType::Float32, attention.queries.shape);
    parts.no_sinks = scratch.take<float>(attributes_.heads);
    parts.scratch = attention.take_scratch(scratch, thread_count);
    attention.keys.shape[Heads::kPosition] = attention.values.shape[Heads::kPosition] = total;
    return parts;
  }

  // The optimizer computes a 16-bit node in float32, and leaves its cache as it is.
  static void check_past(const Tensor& past, const Tensor& past_key, Heads recent, const CacheFormat& format) {
    format.check(recent.shape[Heads::kHead]);
    if (recent.tensor.type() == ElementType::Float32 || !kFloats.has(past_key.type()))
      recent.tensor = Tensor(past_key.type(), {0}, {});
    recent.shape.back() = format.row_size();
    appended_shape(&past, "the past", recent);
    require_shape(past, "past_value", past_key.shape());
  }

  // The positions of an item's new tokens.
  KeyRange span_of(const Context& context, int64_t item, int64_t steps, int64_t total) const {
    const int64_t last = context.input(kLastPositions).data<int32_t>()[item];
    if (!context.has_input(kQueryLengths))
      return span_in_cache(last, steps, total, longest_past(context), shares_cache(context));
    const int64_t count = context.input(kQueryLengths).data<int32_t>()[item];
    if (count < 0 || count > steps)
      fail_argument("query_seqlens holds {}, but the query has {} positions.", count, steps);
    return span_in_cache(last, count, total, longest_past(context), shares_cache(context));
  }

  // Their rows in the cache, which for a sliding one has lost its first positions.
  KeyRange rows_of(const Context& context, int64_t item, int64_t steps, int64_t total) const {
    const auto [first, end] = span_of(context, item, steps, total);
    const int64_t lost =
        attributes_.slides ? first - resident_positions(first, stored_positions(context), attributes_.window) : 0;
    return {first - lost, end - lost};
  }

  void keep_latest(const Context& context, const Heads& staged, Tensor& present, int64_t steps) const {
    fill_with_zeros(present);
    for (int64_t item = 0; item < staged.shape[Heads::kBatch]; ++item) {
      const int64_t kept = resident_positions(span_of(context, item, steps, total_of(context)).end,
                                              stored_positions(context), attributes_.window);
      const int64_t end = rows_of(context, item, steps, total_of(context)).end;
      copy_heads(context.threads(), staged.part(Heads::kBatch, item, 1).part(Heads::kPosition, end - kept, kept),
                 Heads::of(present).part(Heads::kBatch, item, 1).part(Heads::kPosition, 0, kept));
    }
  }

  // Writes one item's new keys or values after its `past` old ones. A present that is not the past's own memory also
  // gets those, and zeros after the new ones.
  static void append(const Context& context, int past_input, const CacheFormat& format, const Heads& recent,
                     const Heads& cache, int64_t item, int64_t past) {
    const int64_t steps = recent.shape[Heads::kPosition];
    const int64_t features = recent.shape.back();
    const Tensor* old = context.optional_input(past_input);
    const bool is_in_place = old != nullptr && old->data() == cache.tensor.data() && old->shape() == cache.shape;
    const int64_t row_bytes = format.row_bytes();
    const int64_t capacity = cache.shape[Heads::kPosition];
    const int64_t heads = cache.shape[Heads::kHead];
    context.threads().for_ranges(heads, (is_in_place ? steps : capacity) * features, [&](int64_t first, int64_t last) {
      for (int64_t head = first; head < last; ++head) {
        auto* rows = const_cast<std::byte*>(cache.tensor.data()) + (item * heads + head) * capacity * row_bytes;
        for (int64_t step = 0; step < steps; ++step)
          format.write(recent.at<float>(item, head, step), head, rows + (past + step) * row_bytes);
        if (is_in_place) continue;
        if (past > 0)
          std::copy_n(old->data() + (item * heads + head) * stored_positions(context) * row_bytes, past * row_bytes,
                      rows);
        std::fill(rows + (past + steps) * row_bytes, rows + capacity * row_bytes, std::byte{0});
      }
    });
  }

  // A copy of the new queries or keys in `room`, normalized and rotated.
  Heads adjusted(const Context& context, int norm_input, const Heads& given, const Tensor& room) const {
    Heads copy = Heads::of(room);
    copy_heads(context.threads(), given, copy);
    for (int64_t item = 0; item < copy.shape[0]; ++item)
      adjust(context, norm_input, copy, item,
             span_of(context, item, copy.shape[Heads::kPosition], total_of(context)).first);
    return copy;
  }

  // Normalizes and rotates one item's new queries or keys in place.
  void adjust(const Context& context, int norm_input, const Heads& heads, int64_t item, int64_t past) const {
    const int64_t steps = heads.shape[Heads::kPosition];
    const int64_t features = heads.shape.back();
    const bool is_first_prompt = is_first_prompt_of(context, steps);
    context.threads().for_ranges(steps, 4 * heads.shape[Heads::kHead] * features, [&](int64_t first, int64_t last) {
      for (int64_t step = first; step < last; ++step) {
        for (int64_t head = 0; head < heads.shape[Heads::kHead]; ++head) {
          float* row = heads.at<float>(item, head, step);
          if (std::array<float, 2> statistics{}; context.has_input(norm_input)) {
            kernels::table().layer_norm(row, context.input(norm_input).data<float>(), nullptr,
                                        attributes_.norm_epsilons[norm_input - kQueryNorm], false, row, features,
                                        statistics.data());
          }
          if (!attributes_.rotates) continue;
          int64_t position = past + step;
          if (const Tensor* given = context.optional_input(kPositions)) {
            position = is_first_prompt ? wrapping_add(*given->data<int64_t>(), step)
                                       : given->data<int64_t>()[item * steps + step];
          }
          const Rotation rotation = {context.input(kCosines).shape()[1], attributes_.interleaved};
          rotation.apply(row, angles_at(context.input(kCosines), position), angles_at(context.input(kSines), position),
                         row, features);
        }
      }
    });
  }
};

}  // namespace

void register_group_query_attention(Registry& registry) {
  registry.add<GroupQueryAttention>("com.microsoft.GroupQueryAttention")
      .inputs(7, 17)
      .optional_inputs({1, 2, 3, 4})
      .outputs(1, 4)
      .plans_with_length(GroupQueryInputs::kTotal)
      .updates_in_place(GroupQueryInputs::kPastKey, 1)
      .updates_in_place(GroupQueryInputs::kPastValue, 2)
      .keeps_type()
      .widens(kHalves)
      .strided_inputs({0, 1, 2})
      .attributes({"causal", "do_rotary", "k_norm_epsilon", "k_quant_type", "kv_cache_bit_width", "kv_num_heads",
                   "local_window_size", "num_heads", "q_norm_epsilon", "qk_norm_epsilon", "qk_output",
                   "rotary_interleaved", "scale", "sliding_window_cache", "smooth_softmax", "softcap", "v_quant_type"});
}

}  // namespace loadstone
