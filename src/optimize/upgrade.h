#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// Each operator of the graph and its subgraphs that the registry lacks, once and sorted.
std::vector<std::string> missing_operators(const Graph& graph, const Registry& registry);

// Refuses a graph that cannot run, and brings each node to the one form that all later steps know: attributes that
// became inputs are inputs, Constant and Identity nodes are gone, and operators without a kernel are written out.
void check_and_upgrade(Graph& graph, const Registry& registry);

}  // namespace loadstone
