#pragma once

#include "graph/graph.h"
#include "loadstone/options.h"
#include "ops/registry.h"

namespace loadstone {

// Optimizes a graph as it was read, in ways that other runtimes can run: the result has only the operators of the
// model's own opsets and ONNX Runtime's.
//
// The passes need upgraded nodes, which have no form in a file. So they run on a twin, which `admit` checks and
// upgrades. Each value that they have folded or fused is then made in that way in the graph too.
void optimize_portably(Graph& graph, const Registry& registry, const SessionOptions& options,
                       FunctionRef<void(Graph&)> admit);

}  // namespace loadstone
