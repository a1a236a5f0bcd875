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

// Gives the outputs of a prepared node memory of their own, and runs it on the calling thread.
void run_now(const Operator& op, const OperatorDefinition& definition, const Planning& plan);

}  // namespace loadstone
