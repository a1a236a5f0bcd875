#include "ops/ml/flat_forest.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/platform/float_mode.h"

namespace loadstone {
namespace {

uint32_t key_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U);
}

// Of the greatest float that is at most the threshold, or below it. That may be a NaN's, under minus infinity.
uint32_t last_key_up_to(double threshold, bool inclusive) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto nearest =
      static_cast<float>(std::isinf(threshold) ? threshold : std::clamp(threshold, -kLargest, kLargest));
  const bool counts = inclusive ? nearest <= threshold : nearest < threshold;
  // The two zeros are equal, and have neighbouring keys.
  if (nearest == 0) return counts ? key_of(0.0F) : key_of(-0.0F) - 1;
  return key_of(nearest) - (counts ? 0 : 1);
}

struct Keys {
  uint32_t low;
  uint32_t count;
  bool is_true;  // The outcome for a key in the range.
};

// The range of the outcome that NaN does not have.
std::optional<Keys> range_of(const Forest::Branch& branch) {
  using Test = Forest::Test;
  if (branch.test == Test::Member || std::isnan(branch.threshold)) return std::nullopt;
  if (branch.test == Test::Equal || branch.test == Test::Unequal) {
    if (branch.test == Test::Equal && branch.nan_is_true) return std::nullopt;
    const uint32_t before = last_key_up_to(branch.threshold, false);
    return Keys{before + 1, last_key_up_to(branch.threshold, true) - before, branch.test == Test::Equal};
  }
  const bool lower_is_true = branch.test == Test::AtMost || branch.test == Test::Below;
  const uint32_t last = last_key_up_to(branch.threshold, branch.test == Test::AtMost || branch.test == Test::Above);
  if (lower_is_true == branch.nan_is_true) return Keys{last + 1, key_of(INFINITY) - last, !lower_is_true};
  return Keys{key_of(-INFINITY), last + 1 - key_of(-INFINITY), lower_is_true};
}

}  // namespace

std::optional<FlatForest> FlatForest::of(const Forest& forest) {
  const size_t size = forest.roots.size() + 2 * forest.branches.size();
  // A leaf reads feature 0 too, which a model without branches may lack.
  if (forest.branches.empty() || size > UINT32_MAX) return std::nullopt;
  const platform::DenormalMode keep_denormals(false);
  std::vector<Keys> ranges;
  for (const Forest::Branch& branch : forest.branches) {
    const std::optional<Keys> range = range_of(branch);
    if (!range) return std::nullopt;
    // A span cannot be empty, so the other outcome takes every key.
    ranges.push_back(range->count > 0 ? *range : Keys{0, 0, !range->is_true});
  }

  FlatForest flat;
  flat.steps_.reserve(size);
  const auto add = [&](int32_t link) {
    flat.steps_.push_back(
        link < 0 ? Step{static_cast<uint32_t>(~link), UINT32_MAX, 0, static_cast<uint32_t>(flat.steps_.size())}
                 : Step{ranges[link].low, ranges[link].count - 1, static_cast<uint32_t>(forest.branches[link].feature),
                        static_cast<uint32_t>(forest.roots.size() + 2 * static_cast<size_t>(link))});
  };
  for (const int32_t root : forest.roots) add(root);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Forest::Branch& branch = forest.branches[i];
    add(ranges[i].is_true ? branch.if_true : branch.if_false);
    add(ranges[i].is_true ? branch.if_false : branch.if_true);
  }
  return flat;
}

void FlatForest::walk(const float* row, std::array<uint32_t, kWalks>& trees) const {
  const Step* steps = steps_.data();
  std::array<const Step*, kWalks> places;
  for (int i = 0; i < kWalks; ++i) places[i] = steps + trees[i];
  // The walks have all arrived when none moves.
  for (bool moved = true; moved;) {
    uintptr_t changes = 0;
#pragma GCC unroll 8
    for (const Step*& step : places) {
      const Step* next = steps + (step->inside + (key_of(row[step->feature]) - step->low > step->span ? 1 : 0));
      changes |= reinterpret_cast<uintptr_t>(next) ^ reinterpret_cast<uintptr_t>(step);
      step = next;
      // Keeps the compiler from gathering the walks into vectors, which is three times slower.
      __asm__("" : "+r"(step), "+r"(changes));
    }
    moved = changes != 0;
  }
#pragma GCC unroll 8
  for (int i = 0; i < kWalks; ++i) trees[i] = places[i]->low;
}

}  // namespace loadstone
