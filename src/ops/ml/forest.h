// Decision trees, in the one form that both of the standard's encodings are read into.
#pragma once

#include <vector>

#include "graph/attributes.h"

namespace loadstone {

struct Forest {
  // The order is that of TreeEnsemble's "nodes_modes".
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };
  enum class Aggregate { Average, Sum, Min, Max };

  // A link to a child is the index of a branch or, if it is negative, the bitwise complement of the index of a leaf.
  struct Branch {
    double threshold;  // For Member, this is an index into `sets`.
    int32_t feature;
    int32_t if_true;
    int32_t if_false;
    Test test;
    bool nan_is_true;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<int32_t> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<double>> sets;  // Each sorted.
  std::vector<Vote> votes;
  std::vector<size_t> leaf_starts = {0};  // Leaf i has the votes from leaf_starts[i] up to leaf_starts[i + 1].
  int64_t feature_count = 0;

  // These read the two encodings. They throw if a tree has a cycle or a broken link, or if a vote is not for one of
  // `targets`.
  static Forest from_numbered_nodes(const Attributes& attributes, const std::string& vote_prefix, int64_t targets);
  static Forest from_linked_nodes(const Attributes& attributes, int64_t targets);

  // The number of the leaf that a row of features reaches from a root.
  template <class T>
  int32_t leaf_of(int32_t root, const T* row) const;
};

}  // namespace loadstone
