#include "ops/ml/flat_forest.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/platform/float_mode.h"

namespace loadstone {
namespace {

// Flips every bit of a negative float and the sign bit of any other, so that the keys sort as the floats do.
uint32_t key_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000U);
}

// Returns the key of the greatest float that is below the threshold or, if `inclusive`, equal to it. No float is below
// minus infinity, so there the result is the key just before, which belongs to a NaN.
uint32_t last_key_up_to(double threshold, bool inclusive) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto nearest =
      static_cast<float>(std::isinf(threshold) ? threshold : std::clamp(threshold, -kLargest, kLargest));
  const bool counts = inclusive ? nearest <= threshold : nearest < threshold;
  // -0.0 and +0.0 compare equal but have adjacent keys, so the boundary must not fall between them.
  if (nearest == 0) return counts ? key_of(0.0F) : key_of(-0.0F) - 1;
  return key_of(nearest) - (counts ? 0 : 1);
}

struct KeyInterval {
  uint32_t low;
  uint32_t count;
  bool is_true;  // The result of the test for a key inside the range.
};

// Expresses a branch's test as a range of keys. The range covers the side of the test that NaN does not take, so that
// it excludes the keys of NaNs. Returns nothing if the test is not a single range.
std::optional<KeyInterval> range_of(const Forest::Branch& branch) {
  using Test = Forest::Test;
  if (branch.test == Test::Member || std::isnan(branch.threshold)) return std::nullopt;
  if (branch.test == Test::Equal || branch.test == Test::Unequal) {
    if (branch.test == Test::Equal && branch.nan_is_true) return std::nullopt;
    const uint32_t before = last_key_up_to(branch.threshold, false);
    return KeyInterval{before + 1, last_key_up_to(branch.threshold, true) - before, branch.test == Test::Equal};
  }
  const bool lower_is_true = branch.test == Test::AtMost || branch.test == Test::Below;
  const uint32_t last = last_key_up_to(branch.threshold, branch.test == Test::AtMost || branch.test == Test::Above);
  if (lower_is_true == branch.nan_is_true) return KeyInterval{last + 1, key_of(INFINITY) - last, !lower_is_true};
  return KeyInterval{key_of(-INFINITY), last + 1 - key_of(-INFINITY), lower_is_true};
}

}  // namespace

std::optional<FlatForest> FlatForest::of(const Forest& forest) {
  const size_t size = forest.roots.size() + 2 * forest.branches.size();
  // Leaves read feature 0 like any other node, and a model without branches may have no features at all.
  if (forest.branches.empty() || size > UINT32_MAX) return std::nullopt;
  const platform::DenormalMode keep_denormals(false);
  std::vector<KeyInterval> ranges;
  for (const Forest::Branch& branch : forest.branches) {
    const std::optional<KeyInterval> range = range_of(branch);
    if (!range) return std::nullopt;
    // A node cannot express an empty range, so invert the test and cover every key: a count of 0 wraps to the
    // largest span.
    ranges.push_back(range->count > 0 ? *range : KeyInterval{0, 0, !range->is_true});
  }

  FlatForest flat;
  flat.nodes_.reserve(size);
  const auto add = [&](int32_t link) {
    flat.nodes_.push_back(
        link < 0
            ? FlatNode{static_cast<uint32_t>(~link), UINT32_MAX, 0, static_cast<uint32_t>(flat.nodes_.size())}
            : FlatNode{ranges[link].low, ranges[link].count - 1, static_cast<uint32_t>(forest.branches[link].feature),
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
  const FlatNode* nodes = nodes_.data();
  std::array<const FlatNode*, kWalks> current;
  for (int i = 0; i < kWalks; ++i) current[i] = nodes + trees[i];
  // Leaves point to themselves, so every traversal has reached its leaf once an iteration changes nothing.
  for (bool moved = true; moved;) {
    uintptr_t changes = 0;
#pragma GCC unroll 8
    for (const FlatNode*& node : current) {
      const FlatNode* next = nodes + (node->child + (key_of(row[node->feature]) - node->low > node->span ? 1 : 0));
      changes |= reinterpret_cast<uintptr_t>(next) ^ reinterpret_cast<uintptr_t>(node);
      node = next;
      // This stops the compiler from vectorizing the loop with gathers, which is three times slower.
      __asm__("" : "+r"(node), "+r"(changes));
    }
    moved = changes != 0;
  }
#pragma GCC unroll 8
  for (int i = 0; i < kWalks; ++i) trees[i] = current[i]->low;
}

}  // namespace loadstone
