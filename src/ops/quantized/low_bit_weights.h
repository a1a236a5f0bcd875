#pragma once

#include "graph/graph.h"

namespace loadstone {

// MatMulNBits: its attributes, parsed and checked, and its inputs after the left factor.
struct LowBitAttributes {
  enum Input : int { kCodes = 1, kScales, kZeroPoints, kGroups, kBias };

  explicit LowBitAttributes(const Node& node);

  int64_t depth;
  int64_t columns;
  int bits;
  int64_t block_size;
  int64_t blocks;  // In each column.
  // "accuracy_level" is the least accuracy that the input must keep. Only level 4, which is bytes, makes it faster.
  bool may_round_input;
};

}  // namespace loadstone
