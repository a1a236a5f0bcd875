// Nodes of a graph as it was read that do the same work. The rewrites include the subgraphs.
#pragma once

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// Whether another value may stand in for this one in a file. An output's name is fixed, and a subgraph that reads the
// value may have an input of its own with the other's name.
bool may_change_name(const Variable* value);

// Keeps the first of the standard's nodes that have the same attributes and inputs. Small constants count by their
// elements. Exporters repeat the arithmetic on shapes for each layer.
//
// It is not for saved models. ONNX Runtime's transformer optimizer removes a Reshape's Concat whatever else reads it.
void merge_repeated_nodes(Graph& graph, const Registry& registry);

// Gives each reader of a DequantizeLinear its own. Vendors' compilers take a node together with the DequantizeLinears
// that feed it, and only if nothing else reads those.
void separate_dequantizers(Graph& graph);

}  // namespace loadstone
