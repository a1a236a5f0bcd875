// loadstone.Chain: elementwise float32 nodes that run as one pass over memory.
#pragma once

#include <optional>
#include <vector>

#include "graph/attributes.h"
#include "kernels/kernel_table.h"
#include "ops/strided_loop.h"

namespace loadstone {

// An operand is an input's number, or the complement of an earlier step's. A unary step has the same one twice.
struct ChainStep {
  std::optional<kernels::Binary> operation;
  kernels::Activation activation;
  int first;
  int second;
};

// Steps that all lead to the last have at most one operand more than their number, and the output is a view too.
inline constexpr size_t kMostChainSteps = kMostWideViews - 2;

// The last step gives the result.
Attributes attributes_of_chain(const std::vector<ChainStep>& steps);
std::vector<ChainStep> steps_of_chain(const Attributes& attributes);

}  // namespace loadstone
