// The attributes and operands of RNN, GRU and LSTM, for every provider.
#pragma once

#include "ops/nn/gate_function.h"
#include "ops/operator.h"

namespace loadstone {

struct RecurrentAttributes {
  // Each one's number of gates.
  enum Cell { kPlain = 1, kGru = 3, kLstm = 4 };
  enum class Direction { Forward, Reverse, Both };
  enum Input {
    kSequence,
    kWeights,
    kRecurrence,
    kBiases,
    kLengths,
    kFirstHidden,
    kFirstCell,
    kPeepholes,
    kWeightScales,
    kRecurrenceScales = kWeightScales + 2
  };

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
  bool has_byte_weights;  // For DynamicQuantizeLSTM, which rounds the input and the hidden state before each product.
  bool resets_first;
  std::vector<GateFunction> functions;
};

// One step of an LSTM, from the sums for its gates: input, output, forget and candidate. `peepholes` may be null.
template <class T>
void advance_lstm_cell(const RecurrentAttributes& attributes, const GateFunction* functions, const T* peepholes,
                       int64_t size, T* gates, T* cell, T* hidden) {
  const auto open_gate = [&](int64_t index) {
    T* gate = gates + index * size;
    for (int64_t i = 0; peepholes != nullptr && i < size; ++i) gate[i] += peepholes[index * size + i] * cell[i];
    functions[0].apply_clipped(gate, size);
    return gate;
  };
  const T* input_gate = open_gate(0);
  const T* forget_gate = open_gate(2);
  T* candidate = gates + 3 * size;
  functions[1].apply_clipped(candidate, size);
  for (int64_t i = 0; i < size; ++i) {
    hidden[i] = cell[i] =
        (attributes.coupled_gates ? 1 - input_gate[i] : forget_gate[i]) * cell[i] + input_gate[i] * candidate[i];
  }
  const T* output_gate = open_gate(1);
  functions[2].apply(hidden, size);
  for (int64_t i = 0; i < size; ++i) hidden[i] *= output_gate[i];
}

}  // namespace loadstone
