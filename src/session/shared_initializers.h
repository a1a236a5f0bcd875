#pragma once

#include "graph/graph.h"
#include "loadstone/options.h"

namespace loadstone {

// Makes each run read the caller's memory for the shared initializers of the main graph, by turning them into inputs
// with that memory as their default. A write to one then reaches all of its readers; or none, if it stays a constant.
// Returns how many inputs were appended.
size_t share_initializers(Graph& graph, const SessionOptions& options);

}  // namespace loadstone
