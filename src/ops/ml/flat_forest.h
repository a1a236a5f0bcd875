// A forest in which every test is the same few instructions, so that several walks can go on side by side with no
// branch to mispredict. It serves float32 features.
#pragma once

#include <array>
#include <optional>

#include "ops/ml/forest.h"

namespace loadstone {

class FlatForest {
 public:
  // A walk's next step waits about 16 cycles for two loads. This many walks fill that time, and still fit the
  // registers.
  static constexpr int kWalks = 8;

  // Empty if a test is not a range of values, as membership is not.
  static std::optional<FlatForest> of(const Forest& forest);

  // Takes a row down some trees, and puts the number of each one's leaf in the place of the tree's.
  void walk(const float* row, std::array<uint32_t, kWalks>& trees) const;

 private:
  // Floats map to unsigned keys in their order, with NaN beyond both ends, where the keys wrap around. So each test,
  // with either rule for NaN, asks whether the key is in one range. A leaf has the whole range, and leads to itself.
  struct Step {
    uint32_t low;  // For a leaf, its number.
    uint32_t span;
    uint32_t feature;
    uint32_t inside;  // The next step. That for a key outside the range follows it.
  };

  // The roots, and then two for each branch.
  std::vector<Step> steps_;
};

}  // namespace loadstone
