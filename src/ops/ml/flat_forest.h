// Branchless evaluation of decision trees on float32 features.
//
// Each float is mapped to an unsigned integer key that sorts in the same order. NaNs get the keys below minus infinity
// and above plus infinity, which are adjacent when keys wrap around. So every comparison with a threshold, whichever
// way it sends NaN, is a test of whether the key lies in one range: a subtraction and an unsigned comparison. Since
// all nodes then run the same instructions, several trees can be traversed at once with no branch to mispredict.
#pragma once

#include <array>
#include <optional>

#include "ops/ml/forest.h"

namespace loadstone {

class FlatForest {
 public:
  // The number of trees that are traversed at once. Each node waits about 16 cycles for two dependent loads. Eight
  // traversals hide that latency, and their state still fits in registers.
  static constexpr int kWalks = 8;

  // Returns nothing if the forest has a test that is not a range of values, such as set membership.
  static std::optional<FlatForest> of(const Forest& forest);

  // Takes the indices of trees, and replaces each with the index of the leaf that `row` reaches in that tree.
  void walk(const float* row, std::array<uint32_t, kWalks>& trees) const;

 private:
  // A node tests whether its feature's key is between `low` and `low + span`, inclusive. A leaf's range covers every
  // key and its child is itself, so a traversal that has finished stays in place while the others go on.
  struct FlatNode {
    uint32_t low;  // A leaf stores its index here.
    uint32_t span;
    uint32_t feature;
    uint32_t child;  // The next node for a key inside the range. For a key outside, it is `child + 1`.
  };

  // The root of each tree comes first, and then the two children of each branch.
  std::vector<FlatNode> nodes_;
};

}  // namespace loadstone
