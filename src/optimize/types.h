#pragma once

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// After infer_hints: finds the element types of more values, whose shapes stay unknown. A provider can claim only nodes
// whose types it knows. It never fails.
void complete_types(Graph& graph, const Registry& registry);

}  // namespace loadstone
