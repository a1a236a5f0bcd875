#pragma once

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// After infer_hints: finds the element types of more values, whose shapes stay unknown. A provider can claim only nodes
// whose types it knows. It fails only for lack of memory.
void complete_types(Graph& graph, const Registry& registry);

}  // namespace loadstone
