#pragma once

#include <span>
#include <vector>

#include "ops/generation/language_model.h"

namespace loadstone {

// The beam search of one item.
class Beams {
 public:
  struct Settings {
    int64_t count;
    int32_t end_token;
    float length_penalty;
    bool stops_early;  // As soon as `count` sequences have ended, even if a longer one could be better.
  };

  struct Hypothesis {
    Tokens tokens;
    float score;
  };

  struct Choice {
    int64_t parent;
    int32_t token;
    float total;  // The sum of its tokens' scores.
  };

  explicit Beams(const Settings& settings);

  bool is_done() const { return is_done_; }
  const std::vector<Choice>& choices() const { return choices_; }

  // `totals` is [beam][token], for at least two tokens, and includes each beam's total so far.
  void advance(std::span<const float> totals, std::span<const Tokens> sequences);

  // The best `count`, in order. A sequence lacks its end token.
  std::vector<Hypothesis> finish(std::span<const Tokens> sequences);

 private:
  float score_of(float total, const Tokens& tokens) const;
  void offer(const Tokens& tokens, float total);

  Settings settings_;
  std::vector<Choice> choices_;
  std::vector<Hypothesis> ended_;
  bool is_done_ = false;
};

}  // namespace loadstone
