#pragma once

#include "ops/operator.h"
#include "ops/strided_copy.h"

namespace loadstone {

// A box of elements, on its way into an output.
struct RegionCopy {
  // Sources other than an input.
  static constexpr int kZeros = -1;
  static constexpr int kSameOutput = -2;  // A box that earlier copies have filled.

  int source;
  int output;
  Shape shape;
  Region from;
  Region to;
};

// An operator that only copies boxes. It lists them, so that any device can run it.
class CopyingOperator : public Operator {
 public:
  // For prepared operands. A source of another type than the output's is converted.
  virtual void for_each_copy(const Operands& operands, FunctionRef<void(const RegionCopy&)> visit) const = 0;

  void run(Context& context) const final;
};

}  // namespace loadstone
