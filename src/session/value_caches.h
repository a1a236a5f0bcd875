#pragma once

#include "graph/graph.h"

namespace loadstone {

// Swaps the last two axes of each input and output that is a past or present value of GroupQueryAttention, and puts a
// Transpose between it and its node. Throws if a cache is out of reach.
void transpose_value_caches(Graph& graph);

}  // namespace loadstone
