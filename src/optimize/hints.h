#pragma once

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// Fills in Variable::hint throughout a main graph, as far as it can. It fails only for lack of memory.
//
// There is no second, symbolic form of shape inference. The operators' own `prepare` runs on a few stand-in sizes
// for the inputs' free axes, and what the outcomes agree on becomes the hint.
void infer_hints(Graph& graph, const Registry& registry, const Threads& threads);

}  // namespace loadstone
