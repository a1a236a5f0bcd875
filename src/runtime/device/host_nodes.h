// The nodes that the host can run without waiting for a device.
#pragma once

#include <unordered_set>

#include "ops/registry.h"

namespace loadstone {

// Those whose results depend only on shapes and constants. Dequantized weights are not among them: they would cross to
// the device in each run, at four times their size.
std::unordered_set<const Node*> find_host_arithmetic(const Graph& graph, const Registry& registry);

// Whether it can run while its input has no memory on the host.
bool reads_only_shapes(const Node& node, const OperatorDefinition& definition);

}  // namespace loadstone
