#pragma once

#include <memory>

#include "runtime/device/seating.h"

namespace loadstone {

// Says where the nodes of a graph and its subgraphs would run, and changes nothing.
Placement place_nodes(const Graph& graph, const Registry& registry, const Provider& provider, LightGroups light_groups);

// Replaces each part that goes to `provider` by one node, and adds those nodes' operators to the registry. Values pass
// from part to part on the device.
Placement assign_to_provider(Graph& graph, Registry& registry, const std::shared_ptr<const Provider>& provider,
                             LightGroups light_groups);

// After that: whether an input of the graph may be given on the device.
bool may_be_on_device(const Variable& input, const Registry& registry);

}  // namespace loadstone
