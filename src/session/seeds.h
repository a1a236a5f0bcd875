#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace loadstone {

// Gives each node that draws random numbers and has no seed one of its own, which follows from `seed` and its place.
void seed_random_nodes(Graph& graph, int64_t seed);

}  // namespace loadstone
