// loadstone.Chain: several elementwise float32 nodes, fused so that they make one pass over memory.
//
// A chain is a short list of steps. Each applies one function to inputs of the node or to results of earlier steps, and
// the last step's result is the node's output. The inputs broadcast against each other as usual.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "kernels/kernel_table.h"
#include "ops/strided_loop.h"

namespace loadstone {

// An operand n >= 0 is input n of the node. An operand ~n, which is negative, is the result of step n.
struct ChainStep {
  std::optional<kernels::Binary> operation;  // Without it, the step is `activation`, and both operands are the same.
  kernels::Activation activation;
  int first;
  int second;
};

// A strided loop walks a limited number of tensors at once. A chain of n steps needs up to n + 1 inputs and its output.
inline constexpr size_t kMostChainSteps = kMostWideViews - 2;

// The optimizer keeps the steps in the node's attributes. These two write and read them.
Attributes attributes_of_chain(const std::vector<ChainStep>& steps);
std::vector<ChainStep> steps_of_chain(const Attributes& attributes);

struct ChainAttributes {
  explicit ChainAttributes(const Node& node) : steps(steps_of_chain(node.attributes)) {}

  std::vector<ChainStep> steps;
};

}  // namespace loadstone
