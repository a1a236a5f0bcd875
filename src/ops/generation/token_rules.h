// What a search does to the scores of the next token before it chooses.
#pragma once

#include <limits>
#include <optional>
#include <span>

#include "base/function_ref.h"
#include "loadstone/tensor.h"

namespace loadstone {

// The score of a token that may not come. It is finite, so that sums stay in order.
inline constexpr float kBarred = std::numeric_limits<float>::lowest();

// Visits each token that would complete a run of `size` tokens which has come before.
template <class Token>
void for_each_repeat(std::span<const Token> tokens, int64_t size, FunctionRef<void(int64_t)> visit) {
  for (int64_t first = 0; size > 0 && first <= std::ssize(tokens) - size; ++first) {
    if (std::equal(tokens.end() - (size - 1), tokens.end(), tokens.begin() + first)) visit(tokens[first + size - 1]);
  }
}

// Whisper's tokens. Those from `first_timestamp` on are times, which come in pairs that never go back.
struct TimestampTokens {
  int64_t start_of_transcript, translate, transcribe, start_of_lm, no_timestamps, first_timestamp;
};

struct TokenRules {
  int64_t end_token;
  int64_t ngram_size = 0;  // Of the runs that may not come twice.
  int64_t least_length = 0;
  float repetition_penalty = 1;
  float temperature = 1;
  float presence_penalty = 0;
  // Each is int32 or null. The first has an entry for each token, and the others one for each item and token.
  const Tensor* allowed = nullptr;
  const Tensor* allowed_first = nullptr;
  const Tensor* present = nullptr;
  std::optional<TimestampTokens> timestamps;

  // Throws unless they fit.
  void check(int64_t items, int64_t vocabulary) const;

  void apply(std::span<float> scores, std::span<const int32_t> tokens, int64_t item, bool is_first) const;
};

}  // namespace loadstone
