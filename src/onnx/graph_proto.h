#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "loadstone/metadata.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// Reads a model's main graph, given its IR version and opsets, and fills in the graph's name.
std::unique_ptr<Graph> read_graph(Bytes message, Source& source, ModelMetadata& metadata);

}  // namespace loadstone::onnx
