// Hashes of the n-grams that end at each token, with which Engram models look up embeddings.
#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/packed_requests.h"

namespace loadstone {
namespace {

class NGramHashes final : public Operator {
 public:
  NGramHashes(const Node& node, bool is_packed)
      : is_packed_(is_packed),
        history_(node.attributes.bounded("max_ngram_size", std::nullopt, 2) - 1),
        heads_(node.attributes.bounded("n_head_per_ngram", std::nullopt, 1)),
        padding_(node.attributes.get<int64_t>("pad_id")),
        resets_(node.attributes.flag("reset_on_eos", false)),
        capacity_(update_capacity_of(node, kCaptured)) {}

  void prepare(Planning& plan) const override {
    const Tensor& ids = plan.input(0, kIndexTypes);
    const TypeSet type = {ids.type()};
    require_rank(ids, "input_ids", is_packed_ ? 1 : 2);
    const Shape states = {request_count(plan), history_};
    if (plan.input_like_first(kFactors).size() <= history_)
      require_shape(plan.input(kFactors), "multipliers", {history_ + 1});
    require_if_given(plan, kSizes, "vocab_sizes", type, {history_ * heads_});
    require_if_given(plan, place(kPast), "past_ids", type, states);
    require_if_given(plan, place(kOffsets), "head_offsets", type, {history_ * heads_});
    if (plan.has_input(place(kEnd))) require_one_element(plan.input(place(kEnd), type), "eos_token_id");
    require_if_given(plan, place(kSegments), "segment_ids", {ElementType::Int32}, ids.shape());
    require_if_given(plan, kPastSegments, "past_segment_ids", {ElementType::Int32}, states);
    require_if_given(plan, kCaptured, "capture_count", {ElementType::Int32}, {states[0]});
    if (plan.has_output(2) && !plan.has_input(kSegments)) fail_argument("present_segment_ids needs segment_ids.");
    plan.set_output(0, ids.type(), joined(ids.shape(), {history_ * heads_}));
    plan.set_output(1, ids.type(), states);
    plan.set_output(2, ElementType::Int32, states);
    plan.set_output(3, ids.type(), {states[0], capacity_, history_});
  }

  void run(Context& context) const override {
    const int64_t count = request_count(context);
    const PackedRequests requests(is_packed_ ? &context.input(kEnds) : nullptr, count, context.input(0).size());
    dispatch<int32_t, int64_t>(context.input(0).type(), [&]<class T>() {
      if (std::ranges::any_of(context.input(kSizes).elements<T>(), [](T size) { return size <= 0; }))
        fail_argument("each of vocab_sizes must be positive.");
      for (int64_t request = 0; request < count; ++request) hash_request<T>(context, requests, request);
    });
  }

 private:
  enum Input { kFactors = 1, kSizes, kEnds, kPast, kOffsets, kEnd, kSegments, kPastSegments, kCaptured };

  // The form with padding lacks kEnds.
  int place(Input input) const { return is_packed_ ? input : input - 1; }

  int64_t request_count(const Operands& operands) const {
    return is_packed_ ? PackedRequests::count_in(operands, kEnds) : operands.input(0).shape()[0];
  }

  // A time before 0 is in the past.
  template <class T>
  void hash_request(Context& context, const PackedRequests& requests, int64_t request) const {
    const int64_t first = requests.first(request);
    const int64_t length = requests.length(request);
    const Tensor* end = context.optional_input(place(kEnd));
    const T missing = end != nullptr ? *end->data<T>() : static_cast<T>(padding_);
    const auto id_at = [&](int64_t time) {
      if (time >= 0) return context.input(0).data<T>()[first + time];
      return context.has_input(place(kPast))
                 ? context.input(place(kPast)).template data<T>()[(request + 1) * history_ + time]
                 : missing;
    };
    const Tensor* segments = context.optional_input(place(kSegments));
    const auto segment_at = [&](int64_t time) {
      if (time < 0 && context.has_input(kPastSegments))
        return context.input(kPastSegments).data<int32_t>()[(request + 1) * history_ + time];
      return segments != nullptr && length > 0 ? segments->data<int32_t>()[first + std::max<int64_t>(time, 0)] : 0;
    };
    const T* factors = context.input(kFactors).data<T>();
    const Tensor* offsets = context.optional_input(place(kOffsets));
    for (int64_t time = 0; time < length; ++time) {
      context.threads().throw_if_cancelled();
      T* hashes = context.output(0).data<T>() + (first + time) * history_ * heads_;
      T mix = wrapping_multiply(id_at(time), factors[0]);
      bool is_cut = false;
      for (int64_t back = 1; back <= history_; ++back) {
        is_cut = is_cut || (resets_ && end != nullptr && id_at(time - back) == missing) ||
                 (segments != nullptr && segment_at(time - back) != segment_at(time - back + 1));
        mix ^= wrapping_multiply(is_cut ? missing : id_at(time - back), factors[back]);
        for (int64_t head = (back - 1) * heads_; head < back * heads_; ++head) {
          const T size = context.input(kSizes).data<T>()[head];
          hashes[head] = wrapping_add<T>(mix % size + (mix % size < 0 ? size : 0),
                                         offsets != nullptr ? offsets->data<T>()[head] : 0);
        }
      }
    }
    const int64_t captured = requests.captured(context.optional_input(kCaptured), request, capacity_);
    for (int64_t i = 0; i < history_; ++i) {
      if (context.has_output(1)) context.output(1).data<T>()[request * history_ + i] = id_at(length - history_ + i);
      if (context.has_output(2))
        context.output(2).data<int32_t>()[request * history_ + i] = segment_at(length - history_ + i);
      for (int64_t slot = 0; slot < capacity_ && context.has_output(3); ++slot) {
        context.output(3).data<T>()[(request * capacity_ + slot) * history_ + i] =
            slot < captured ? id_at(slot + 1 - history_ + i) : static_cast<T>(padding_);
      }
    }
  }

  bool is_packed_;
  int64_t history_;
  int64_t heads_;
  int64_t padding_;
  bool resets_;
  int64_t capacity_;
};

}  // namespace

void register_ngram_hashes(Registry& registry) {
  registry.add<NGramHashes>("com.microsoft.NGramHashMapping", false)
      .inputs(3, 7)
      .outputs(1, 2)
      .attributes({"max_ngram_size", "n_head_per_ngram", "pad_id", "reset_on_eos"});
  registry.add<NGramHashes>("com.microsoft.VarlenNGramHashMapping", true)
      .inputs(4, 10)
      .outputs(1, 4)
      .attributes({"max_ngram_size", "n_head_per_ngram", "pad_id", "reset_on_eos", "state_update_capacity"});
}

}  // namespace loadstone
