#pragma once

#include <memory>

#include "ops/registry.h"
#include "runtime/provider.h"

namespace loadstone {

// Replaces each stretch of the main graph's nodes that `provider` can run by one node, which copies its inputs to the
// provider's device, runs the stretch there, and copies the results back. Adds those nodes' operators to the registry.
void assign_to_provider(Graph& graph, const std::shared_ptr<const Provider>& provider, Registry& registry);

}  // namespace loadstone
