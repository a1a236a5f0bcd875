#pragma once

#include <vector>

#include "ops/registry.h"

namespace loadstone {

// Runs `op`, converting the types that its definition widens.
void run_operator(const Operator& op, const OperatorDefinition& definition, Context& context);

// Outputs for a node that is prepared outside a plan.
struct LooseOutputs {
  explicit LooseOutputs(const Node& node);
  LooseOutputs(const LooseOutputs&) = delete;
  LooseOutputs& operator=(const LooseOutputs&) = delete;

  std::vector<Operand> operands;
  std::vector<Operand*> pointers;  // Null for those that the node leaves out.
};

// Gives the outputs of a prepared node memory of their own, and runs it on the calling thread. `threads` only
// says when to stop.
void run_now(const Operator& op, const OperatorDefinition& definition, const Planning& plan, const Threads& threads);

// Runs a node whose inputs are constant, or all but the first if that is given. The result is empty if it fails or
// is cancelled, if the outputs would have more than `most_bytes`, or if it needs much scratch memory.
std::vector<Tensor> evaluate(const Node& node, const OperatorDefinition& definition, size_t most_bytes,
                             const Threads& threads, const Tensor* first_input = nullptr);

}  // namespace loadstone
