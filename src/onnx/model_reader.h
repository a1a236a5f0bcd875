#pragma once

#include <filesystem>
#include <memory>

#include "graph/graph.h"
#include "loadstone/metadata.h"
#include "loadstone/options.h"
#include "onnx/wire.h"

namespace loadstone::onnx {

struct Model {
  ModelMetadata metadata;
  std::unique_ptr<Graph> graph;
  size_t file_bytes = 0;
};

// Errors leave it to the caller to name the model.
Model read_model(const std::filesystem::path& path, const ModelOverrides& overrides = {});

// The model's constants refer to `bytes` until each is packed or asked for its tensor.
Model read_model(Bytes bytes, const ModelOverrides& overrides = {});

}  // namespace loadstone::onnx
