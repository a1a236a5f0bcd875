// ONNX Runtime's operators that generate whole sequences, by running a decoder once for each token.
#include <cmath>
#include <numeric>
#include <random>

#include "base/copy.h"
#include "base/memory_budget.h"
#include "ops/families.h"
#include "ops/generation/beams.h"
#include "ops/generation/token_rules.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Null if it is left out.
const Tensor* int32_input(const DynamicContext& context, int index) {
  if (context.input(index).is_none()) return nullptr;
  const Tensor& tensor = context.input(index).tensor();
  if (tensor.type() != ElementType::Int32) fail_argument("input {} is {}, but must be int32.", index, tensor);
  return &tensor;
}

double number_input(const DynamicContext& context, int index, std::string_view role, double fallback) {
  if (context.input(index).is_none()) return fallback;
  const Operand operand = {context.input(index).tensor()};
  const Operand* const pointer = &operand;
  return Operands({&pointer, 1}, {}).real(0, role);
}

int64_t count_input(const DynamicContext& context, int index, std::string_view role, int64_t least, int64_t most) {
  int32_input(context, index);
  const auto count = static_cast<int64_t>(number_input(context, index, role, static_cast<double>(least)));
  if (count < least || count > most) fail_argument("{} is {}, but must be from {} to {}.", role, count, least, most);
  return count;
}

// What the searches share: the model, the rules for tokens, and the sequences as they grow.
class Search : public DynamicOperator {
 protected:
  static constexpr int64_t kLongestSequence = 1 << 20;
  enum Input { kPrompt, kLongest, kShortest };

  Search(const Node& node, LanguageModel::Kind kind)
      : model_(node, kind),
        end_token_(static_cast<int32_t>(node.attributes.bounded("eos_token_id", std::nullopt, 0))),
        padding_(static_cast<int32_t>(node.attributes.get<int64_t>("pad_token_id"))),
        ngram_size_(node.attributes.bounded("no_repeat_ngram_size", 0, 0)),
        vocabulary_(node.attributes.bounded("vocab_size", -1, -1)) {}

  // The penalty is at this input, and the two masks after it.
  TokenRules rules_from(const DynamicContext& context, int penalty_input) const {
    return {.end_token = end_token_,
            .ngram_size = ngram_size_,
            .least_length = count_input(context, kShortest, "min_length", 0, INT32_MAX),
            .repetition_penalty = static_cast<float>(number_input(context, penalty_input, "repetition_penalty", 1)),
            .allowed = int32_input(context, penalty_input + 1),
            .allowed_first = int32_input(context, penalty_input + 2)};
  }

  static int64_t longest_after(const DynamicContext& context, const Decoding& decoding) {
    return count_input(context, kLongest, "max_length", decoding.start().shape()[1] + 1, kLongestSequence);
  }

  static std::vector<Tokens> first_sequences(const Decoding& decoding, int64_t beams) {
    const Tensor& start = decoding.start();
    const int64_t length = start.shape()[1];
    std::vector<Tokens> sequences;
    for (int64_t row = 0; row < start.shape()[0] * beams; ++row) {
      const std::span<const int32_t> tokens = start.elements<int32_t>().subspan(row / beams * length, length);
      sequences.emplace_back(tokens.begin(), tokens.end());
    }
    return sequences;
  }

  // Without the tokens that only pad the vocabulary.
  std::span<float> scores_in(Tensor& logits, int64_t row) const {
    const int64_t given = logits.shape()[1];
    if (given < std::max<int64_t>(vocabulary_, 2)) fail_argument("the logits have only {} tokens.", given);
    const std::span scores(logits.data<float>() + row * given, vocabulary_ > 1 ? vocabulary_ : given);
    if (std::ranges::any_of(scores, [](float score) { return !(score < INFINITY); }))
      fail_argument("the decoder gave logits that are infinite or NaN.");
    return scores;
  }

  Tensor padded_sequences(DynamicContext& context, const Shape& shape) const {
    Tensor sequences = context.new_tensor(ElementType::Int32, shape);
    std::ranges::fill(sequences.elements<int32_t>(), padding_);
    return sequences;
  }

  LanguageModel model_;
  int32_t end_token_;
  int32_t padding_;

 private:
  int64_t ngram_size_;
  int64_t vocabulary_;
};

double log_of_summed_exponentials(std::span<const float> scores) {
  const float greatest = std::ranges::max(scores);
  return greatest +
         std::log(sum_of_terms(std::ssize(scores), [&](int64_t i) { return std::exp(scores[i] - greatest); }));
}

class BeamSearch final : public Search {
 public:
  BeamSearch(const Node& node, int64_t usual_kind)
      : Search(node,
               static_cast<LanguageModel::Kind>(node.attributes.bounded("model_type", usual_kind, usual_kind, 2))),
        stops_early_(node.attributes.integer("early_stopping", 0) == 1),
        gives_scores_(node.outputs.size() > 2 && node.outputs[2] != nullptr),
        no_speech_(node.outputs.size() > 4 ? node.attributes.bounded("no_speech_token_id", std::nullopt, 0) : -1) {
    const auto id = [&](std::string_view name) {
      return node.attributes.bounded(message("{}_token_id", name), -1, -1);
    };
    timestamps_ = {id("decoder_start"), id("translate"),     id("transcribe"),
                   id("start_of_lm"),   id("no_timestamps"), id("beginning_timestamp")};
    if (node.outputs.size() > 3 && node.outputs[3] != nullptr)
      fail_graph("only ONNX Runtime's CUDA provider gives cross_qk. Export it for the CPU.");
  }

  void run(DynamicContext& context) const override {
    const bool is_whisper = model_.kind() == LanguageModel::Kind::Whisper;
    const int64_t count = count_input(context, kBeams, "num_beams", 1, kMostBeams);
    const int64_t returned = count_input(context, kReturned, "num_return_sequences", 1, count);
    if (const Tensor* extra = int32_input(context, kExtraTokens); extra != nullptr && extra->size() > 0)
      fail_argument("extra_decoding_ids are not supported. Add them to decoder_input_ids.");
    TokenRules rules = rules_from(context, kRepetitionPenalty);
    rules.temperature = static_cast<float>(number_input(context, kTemperature, "temperature", 1));
    if (is_whisper && count_input(context, kProcessor, "logits_processor", 0, INT32_MAX) == 1)
      rules.timestamps = timestamps_;
    Decoding decoding(model_, context, context.input(kPrompt).tensor(), int32_input(context, kMask),
                      int32_input(context, kForced), count);
    const int64_t items = decoding.start().shape()[0];
    const int64_t longest = longest_after(context, decoding);
    const int64_t steps = longest - decoding.start().shape()[1];
    const MemoryCharge charge(static_cast<size_t>(Shape{3, items, count, longest, sizeof(int32_t)}.element_count()));
    std::vector<Tokens> sequences = first_sequences(decoding, count);
    std::vector<int64_t> parents(sequences.size());
    std::vector<Beams> searches(
        items, Beams({count, end_token_, static_cast<float>(number_input(context, kLengthPenalty, "length_penalty", 1)),
                      stops_early_}));
    const ElementType type = is_whisper && kHalves.has(context.input(kPrompt).tensor().type())
                                 ? context.input(kPrompt).tensor().type()
                             : context.input(kLengthPenalty).is_none() ? ElementType::Float32
                                                                       : context.input(kLengthPenalty).tensor().type();
    Tensor all_scores(ElementType::Float32, {0});
    std::vector<float> totals;

    for (int64_t step = 0; step < steps && !std::ranges::all_of(searches, &Beams::is_done); ++step) {
      Tensor logits = decoding.next_logits(sequences, parents);
      const int64_t vocabulary = std::ssize(scores_in(logits, 0));
      rules.check(items, vocabulary);
      if (step == 0 && no_speech_ >= 0) context.set_output(4, no_speech_shares(logits, count).cast(type));
      if (step == 0 && gives_scores_)
        fill_with_zeros(all_scores = Tensor(ElementType::Float32, {steps, items, count, vocabulary}));
      if (gives_scores_) require_shape(all_scores, "the scores", {steps, items, count, vocabulary});
      totals.resize(sequences.size() * vocabulary);
      context.threads().for_ranges(items * count, 32 * vocabulary, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          const std::span<const float> given = scores_in(logits, row);
          const std::span<float> scores = std::span(totals).subspan(row * vocabulary, vocabulary);
          const auto origin = static_cast<float>(log_of_summed_exponentials(given));
          std::ranges::transform(given, scores.begin(), [&](float logit) { return logit - origin; });
          rules.apply(scores, sequences[row], row / count, step == 0);
          for (float& score : scores) score += searches[row / count].choices()[row % count].total;
        }
      });
      if (gives_scores_) std::ranges::copy(totals, all_scores.data<float>() + step * std::ssize(totals));
      extend(searches, totals, sequences, parents);
    }

    Tensor best = padded_sequences(context, {items, returned, longest});
    Tensor best_scores(ElementType::Float32, {items, returned});
    for (int64_t item = 0; item < items; ++item) {
      const std::vector<Beams::Hypothesis> found =
          searches[item].finish(std::span(sequences).subspan(item * count, count));
      for (int64_t rank = 0; rank < returned; ++rank) {
        std::ranges::copy(found[rank].tokens, best.data<int32_t>() + (item * returned + rank) * longest);
        best_scores.data<float>()[item * returned + rank] = found[rank].score;
      }
    }
    context.set_output(0, std::move(best));
    context.set_output(1, best_scores.cast(type));
    context.set_output(2, all_scores.cast(type));
  }

 private:
  static constexpr int64_t kMostBeams = 1024;
  enum BeamInput {
    kBeams = 3,
    kReturned,
    kLengthPenalty,
    kRepetitionPenalty,
    kMask = 9,
    kForced,
    kProcessor,
    kExtraTokens = 13,
    kTemperature
  };

  // An item that is done goes on with padding.
  void extend(std::vector<Beams>& searches, std::span<const float> totals, std::vector<Tokens>& sequences,
              std::vector<int64_t>& parents) const {
    const size_t count = sequences.size() / searches.size();
    const size_t share = totals.size() / searches.size();
    std::vector<Tokens> longer;
    for (size_t item = 0; item < searches.size(); ++item) {
      Beams& search = searches[item];
      if (!search.is_done())
        search.advance(totals.subspan(item * share, share), std::span(sequences).subspan(item * count, count));
      for (const Beams::Choice& choice : search.choices()) {
        const int64_t parent = parents[longer.size()] = static_cast<int64_t>(item * count) + choice.parent;
        longer.emplace_back(sequences[parent]).push_back(search.is_done() ? padding_ : choice.token);
      }
    }
    sequences = std::move(longer);
  }

  Tensor no_speech_shares(Tensor& logits, int64_t count) const {
    Tensor shares(ElementType::Float32, {logits.shape()[0] / count});
    for (int64_t item = 0; item < shares.size(); ++item) {
      const std::span<const float> scores = scores_in(logits, item * count);
      if (no_speech_ >= std::ssize(scores))
        fail_argument("no_speech_token_id is {}, but the vocabulary has {} tokens.", no_speech_, scores.size());
      shares.data<float>()[item] =
          static_cast<float>(std::exp(scores[no_speech_] - log_of_summed_exponentials(scores)));
    }
    return shares;
  }

  bool stops_early_;
  bool gives_scores_;
  int64_t no_speech_;  // Negative if its share is not asked for.
  TimestampTokens timestamps_;
};

// GreedySearch and Sampling.
class SingleSearch final : public Search {
 public:
  SingleSearch(const Node& node, bool samples)
      : Search(node, static_cast<LanguageModel::Kind>(node.attributes.bounded("model_type", 0, 0, 1))),
        samples_(samples),
        temperature_(node.attributes.real("temperature", 1)),
        presence_penalty_(node.attributes.real("presence_penalty", 0)),
        top_share_(node.attributes.real("top_p", 0)),
        filtered_score_(node.attributes.real("filter_value", -1e20F)),
        fewest_kept_(node.attributes.flag("custom", false) ? 1 : node.attributes.bounded("min_tokens_to_keep", 0, 0)) {}

  void run(DynamicContext& context) const override {
    TokenRules rules = rules_from(context, kRepetitionPenalty);
    rules.temperature = temperature_;
    rules.presence_penalty = presence_penalty_;
    rules.present = int32_input(context, kPresent);
    std::minstd_rand0 generator(static_cast<uint32_t>(count_input(context, kSeed, "seed", 0, INT32_MAX)));
    Decoding decoding(model_, context, context.input(kPrompt).tensor(), int32_input(context, kMask), nullptr, 1);
    const int64_t items = decoding.start().shape()[0];
    const int64_t longest = longest_after(context, decoding);
    Tensor result = padded_sequences(context, {items, longest});
    std::vector<Tokens> sequences = first_sequences(decoding, 1);
    std::vector<bool> has_ended(items);
    Tensor logits;
    for (bool is_first = true;
         std::ssize(sequences[0]) < longest && std::count(has_ended.begin(), has_ended.end(), false) > 0;
         is_first = false) {
      logits = decoding.next_logits(sequences, {});
      for (int64_t item = 0; item < items; ++item) {
        const std::span<float> scores = scores_in(logits, item);
        rules.check(items, std::ssize(scores));
        rules.apply(scores, sequences[item], item, is_first);
        const int64_t token = samples_ ? draw(scores, generator) : std::ranges::max_element(scores) - scores.begin();
        if (token == end_token_) has_ended[item] = true;
        sequences[item].push_back(has_ended[item] ? padding_ : static_cast<int32_t>(token));
      }
    }
    for (int64_t item = 0; item < items; ++item)
      std::ranges::copy(sequences[item], result.data<int32_t>() + item * longest);
    context.set_output(0, std::move(result));
    context.set_output(1, std::move(logits));
  }

 private:
  enum SingleInput { kRepetitionPenalty = 3, kMask = 6, kPresent, kSeed };

  // Keeps the likeliest tokens, until their shares reach top_p.
  void keep_nucleus(std::span<float> scores) const {
    std::vector<int32_t> ranking(scores.size());
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::stable_sort(ranking, [&](int32_t a, int32_t b) { return sorts_before(scores[b], scores[a]); });
    const double origin = log_of_summed_exponentials(scores);
    double kept = 0;
    for (int64_t rank = 0; rank < std::ssize(ranking); ++rank) {
      float& score = scores[ranking[rank]];
      const bool is_kept = rank < std::max<int64_t>(fewest_kept_, 1) || kept < top_share_;
      kept += std::exp(score - origin);
      if (!is_kept) score = filtered_score_;
    }
  }

  // A seed gives the numbers that it does in ONNX Runtime for Linux.
  int64_t draw(std::span<float> scores, std::minstd_rand0& generator) const {
    keep_nucleus(scores);
    constexpr double kRange = std::minstd_rand0::max();
    const auto low = static_cast<double>(generator() - 1);
    const double share = (low + static_cast<double>(generator() - 1) * kRange) / (kRange * kRange);
    const double origin = log_of_summed_exponentials(scores);
    double sum = 0;
    for (int64_t token = 0; token < std::ssize(scores); ++token) {
      sum += std::exp(scores[token] - origin);
      if (sum > share) return token;
    }
    return std::ranges::max_element(scores) - scores.begin();
  }

  bool samples_;
  float temperature_;
  float presence_penalty_;
  float top_share_;
  float filtered_score_;
  int64_t fewest_kept_;
};

OperatorDefinition& as_search(OperatorDefinition& definition) {
  definition.checks_subgraph_inputs = true;
  return definition.optional_inputs({2}).attributes({"decoder", "decoder_start_token_id", "encoder", "eos_token_id",
                                                     "init_decoder", "model_type", "no_repeat_ngram_size",
                                                     "pad_token_id", "vocab_size"});
}

}  // namespace

void register_searches(Registry& registry) {
  as_search(registry.add<BeamSearch>("com.microsoft.BeamSearch", 0))
      .inputs(5, 12)
      .outputs(1, 3)
      .attributes({"early_stopping"});
  as_search(registry.add<BeamSearch>("com.microsoft.WhisperBeamSearch", 2))
      .inputs(5, 15)
      .outputs(1, 5)
      .attributes({"beginning_timestamp_token_id", "decoder_output_cross_qk", "early_stopping", "no_speech_token_id",
                   "no_timestamps_token_id", "start_of_lm_token_id", "transcribe_token_id", "translate_token_id"});
  as_search(registry.add<SingleSearch>("com.microsoft.GreedySearch", false)).inputs(2, 7);
  as_search(registry.add<SingleSearch>("com.microsoft.Sampling", true))
      .inputs(2, 9)
      .outputs(1, 2)
      .attributes({"custom", "filter_value", "min_tokens_to_keep", "presence_penalty", "temperature", "top_p"});
}

}  // namespace loadstone
