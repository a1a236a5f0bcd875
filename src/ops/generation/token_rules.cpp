#include "ops/generation/token_rules.h"

#include <cmath>
#include <set>

#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Ignores the tokens that the vocabulary lacks.
void bar_tokens(std::span<float> scores, int64_t first, int64_t end) {
  for (int64_t token = std::max<int64_t>(first, 0); token < std::min<int64_t>(end, std::ssize(scores)); ++token)
    scores[token] = kBarred;
}

void keep_timestamps_in_order(const TimestampTokens& ids, int64_t end_token, std::span<float> scores,
                              std::span<const int32_t> tokens) {
  constexpr int64_t kLatestStart = 50;  // One second.
  const auto is_time = [&](int32_t token) { return token >= ids.first_timestamp; };
  const auto first_time = std::ranges::find_if(tokens, is_time);
  const bool has_begun = tokens.end() - first_time > 1;
  for (const int64_t token : {ids.no_timestamps, ids.start_of_lm}) bar_tokens(scores, token, token + 1);
  for (const int64_t token : {ids.start_of_transcript, ids.translate, ids.transcribe}) {
    if (has_begun) bar_tokens(scores, token, token + 1);
  }
  const bool opens_pair = has_begun && is_time(tokens.back()) && !is_time(tokens.end()[-2]);
  if (is_time(tokens.back()))
    opens_pair ? bar_tokens(scores, 0, end_token) : bar_tokens(scores, ids.first_timestamp, INT64_MAX);
  if (const auto latest = std::find_if(tokens.rbegin(), tokens.rend(), is_time); latest != tokens.rend())
    bar_tokens(scores, ids.first_timestamp, int64_t{*latest} + (opens_pair ? 0 : 1));
  if (!has_begun) bar_tokens(scores, ids.first_timestamp + kLatestStart + 1, INT64_MAX);

  // A time must come if all times together are likelier than any word.
  const std::span<const float> times = scores.subspan(ids.first_timestamp);
  const float best_time = std::ranges::max(times);
  const double total = sum_of_terms(std::ssize(times), [&](int64_t i) { return std::exp(times[i] - best_time); });
  if (best_time > kBarred && best_time + std::log(total) > std::ranges::max(scores.first(ids.first_timestamp)))
    bar_tokens(scores, 0, ids.first_timestamp);
}

}  // namespace

void TokenRules::check(int64_t items, int64_t vocabulary) const {
  if (allowed != nullptr) require_shape(*allowed, "vocab_mask", {vocabulary});
  if (allowed_first != nullptr) require_shape(*allowed_first, "prefix_vocab_mask", {items, vocabulary});
  if (present != nullptr) require_shape(*present, "presence_mask", {items, vocabulary});
  if (!(repetition_penalty > 0)) fail_argument("repetition_penalty is {}, but must be positive.", repetition_penalty);
  if (timestamps && (timestamps->first_timestamp < 1 || timestamps->first_timestamp >= vocabulary))
    fail_argument("beginning_timestamp_token_id is {}, but the vocabulary has {} tokens.", timestamps->first_timestamp,
                  vocabulary);
}

void TokenRules::apply(std::span<float> scores, std::span<const int32_t> tokens, int64_t item, bool is_first) const {
  const int64_t vocabulary = std::ssize(scores);
  if (repetition_penalty != 1) {
    for (const int32_t token : std::set(tokens.begin(), tokens.end())) {
      if (token < 0 || token >= vocabulary) continue;
      scores[token] = scores[token] < 0 ? scores[token] * repetition_penalty : scores[token] / repetition_penalty;
    }
  }
  for_each_repeat(tokens, ngram_size, [&](int64_t token) { bar_tokens(scores, token, token + 1); });
  const auto keep_only = [&](const int32_t* flags) {
    for (int64_t i = 0; i < vocabulary; ++i) scores[i] = flags[i] != 0 ? scores[i] : kBarred;
  };
  if (allowed != nullptr) keep_only(allowed->data<int32_t>());
  if (allowed_first != nullptr && is_first) keep_only(allowed_first->data<int32_t>() + item * vocabulary);
  if (std::ssize(tokens) < least_length) bar_tokens(scores, end_token, end_token + 1);
  for (int64_t i = 0; i < vocabulary && temperature > 0 && temperature != 1; ++i) scores[i] /= temperature;
  for (int64_t i = 0; i < vocabulary && present != nullptr; ++i)
    scores[i] -= static_cast<float>(present->data<int32_t>()[item * vocabulary + i]) * presence_penalty;
  if (timestamps) keep_timestamps_in_order(*timestamps, end_token, scores, tokens);
}

}  // namespace loadstone
