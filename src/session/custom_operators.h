#pragma once

#include <span>

#include "loadstone/custom_operator.h"
#include "ops/registry.h"

namespace loadstone {

// Adds the operators to the registry. Of several with one name, the last counts. Nodes whose built-in operator is
// replaced move to another domain, so that no rewrite takes them for the built-in one.
void adopt_custom_operators(std::span<const CustomOperator> operators, Graph& graph, Registry& registry);

// Gives the nodes that a custom operator has taken over their own domains back, for a file.
void restore_replaced_nodes(Graph& graph);

}  // namespace loadstone
