#include "ops/generation/beams.h"

#include <cmath>

namespace loadstone {
namespace {

// Keeps the `count` with the greatest keys, in order. Of equal ones, the earlier comes first.
template <class T>
void keep_best(std::vector<T>& best, int64_t count, float T::* key, T entry) {
  const auto place = std::ranges::find_if(best, [&](const T& kept) { return entry.*key > kept.*key; });
  best.insert(place, std::move(entry));
  if (std::ssize(best) > count) best.pop_back();
}

}  // namespace

// All beams start alike, so only the first has a chance at the first step.
Beams::Beams(const Settings& settings) : settings_(settings), choices_(settings.count, {.total = -1e9F}) {
  choices_[0].total = 0;
}

float Beams::score_of(float total, const Tokens& tokens) const {
  return total / std::pow(static_cast<float>(tokens.size()), settings_.length_penalty);
}

void Beams::offer(const Tokens& tokens, float total) {
  keep_best(ended_, settings_.count, &Hypothesis::score, {tokens, score_of(total, tokens)});
}

void Beams::advance(std::span<const float> totals, std::span<const Tokens> sequences) {
  const int64_t count = settings_.count;
  const int64_t vocabulary = std::ssize(totals) / count;
  // Each beam may end once, so twice as many leave enough that go on.
  std::vector<Choice> best;
  for (int64_t i = 0; i < std::ssize(totals); ++i) {
    if (std::ssize(best) < 2 * count || totals[i] > best.back().total)
      keep_best(best, 2 * count, &Choice::total, {i / vocabulary, static_cast<int32_t>(i % vocabulary), totals[i]});
  }
  choices_.clear();
  for (int64_t rank = 0; std::ssize(choices_) < count; ++rank) {
    if (best[rank].token != settings_.end_token) {
      choices_.push_back(best[rank]);
    } else if (rank < count) {
      offer(sequences[best[rank].parent], best[rank].total);
    }
  }
  is_done_ = std::ssize(ended_) == count &&
             (settings_.stops_early || ended_.back().score >= score_of(best[0].total, sequences[0]));
}

std::vector<Beams::Hypothesis> Beams::finish(std::span<const Tokens> sequences) {
  for (size_t i = 0; i < choices_.size() && !is_done_; ++i) offer(sequences[i], choices_[i].total);
  return std::move(ended_);
}

}  // namespace loadstone
