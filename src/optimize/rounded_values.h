// Which 16-bit floats must really be rounded when a graph is computed in float32.
#pragma once

#include <unordered_set>

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone::passes {

// Whether the node gives 16-bit floats, and would give float32 for inputs of that type.
bool can_run_in_float32(const Node& node, const OperatorDefinition& definition);

// Further digits are harmless only while no reader can tell. So these values are rounded, as each is in PyTorch:
// - one that is returned, cast, or otherwise read as 16 bits, with any that it is a copy of;
// - one that reaches a function with a jump, such as Floor or a comparison, with the elementwise steps before it.
std::unordered_set<const Variable*> values_to_round(const Graph& graph, const Registry& registry);

}  // namespace loadstone::passes
