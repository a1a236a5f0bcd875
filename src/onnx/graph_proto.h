#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "loadstone/metadata.h"
#include "onnx/function_proto.h"

namespace loadstone::onnx {

void for_each_node_proto(Bytes graph, FunctionRef<void(Bytes)> visit);

// Reads a model's main graph, given its IR version and opsets. Function
// calls are inlined, so the graph must have passed check_extent.
std::unique_ptr<Graph> read_graph(Bytes message, Source& source, const Functions& functions,
                                  const ModelMetadata& metadata);

}  // namespace loadstone::onnx
