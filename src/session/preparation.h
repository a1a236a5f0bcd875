#pragma once

#include "optimize/upgrade.h"
#include "session/custom_operators.h"
#include "session/seeds.h"

namespace loadstone {

// Checks a graph that has just been read, and brings it to the form that the optimizer takes.
inline void admit_graph(Graph& graph, Registry& registry, const SessionOptions& options) {
  adopt_custom_operators(options.custom_operators, graph, registry);
  if (options.seed) seed_random_nodes(graph, *options.seed);
  check_and_upgrade(graph, registry);
}

}  // namespace loadstone
