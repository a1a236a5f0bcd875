#pragma once

#include "ops/operator.h"

namespace loadstone {

// A Reduce operator or a global pool, as another device sees it.
class ReducingOperator : public Operator {
 public:
  // A 1 for each axis of input 0 that is reduced, and a 0 for the others.
  virtual Shape reduced_axes(const Operands& operands) const = 0;
};

}  // namespace loadstone
