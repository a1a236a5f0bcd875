// The attributes and operands of RNN, GRU and LSTM, for every provider.
#pragma once

#include "ops/nn/gate_function.h"
#include "ops/operator.h"

namespace loadstone {

struct RecurrentAttributes {
  // Each one's number of gates.
  enum Cell { kPlain = 1, kGru = 3, kLstm = 4 };
  enum class Direction { Forward, Reverse, Both };
  enum Input { kSequence, kWeights, kRecurrence, kBiases, kLengths, kFirstHidden, kFirstCell, kPeepholes };

  struct Sizes {
    int64_t steps, batch, input, hidden, gates;
  };

  explicit RecurrentAttributes(const Node& node);

  Sizes sizes_of(const Operands& operands) const;
  std::span<const GateFunction> functions_of(int64_t which_direction) const;

  Cell cell;
  Direction direction;
  int64_t directions;
  int64_t hidden_size;
  bool batch_first;
  bool coupled_gates;
  bool rounds_factors;  // For DynamicQuantizeLSTM: the input and the hidden state are rounded before each product.
  bool resets_first;
  std::vector<GateFunction> functions;
};

}  // namespace loadstone
