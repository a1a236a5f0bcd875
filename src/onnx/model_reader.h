#pragma once

#include <filesystem>
#include <memory>

#include "graph/graph.h"
#include "loadstone/metadata.h"
#include "loadstone/options.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

struct Model {
  ModelMetadata metadata;
  std::unique_ptr<Graph> graph;
  size_t file_bytes = 0;
  platform::FileBytes graph_message;
};

// A model's files, and the overrides that stand in for parts of them.
Source open_source(const std::filesystem::path& path, const ModelOverrides& overrides);
Source open_source(Bytes bytes, const ModelOverrides& overrides);

// The sizes that the overrides give an axis, by its name and by its denotation.
std::vector<int64_t> overridden_sizes(const Dimension& dimension, const ModelOverrides& overrides);

// What the main graph declares about its outputs and inner values.
std::vector<ValueInfo> declared_values(const Model& model);

// Errors leave it to the caller to name the model.
Model read_model(const std::filesystem::path& path, const ModelOverrides& overrides = {});

// The model's constants refer to `bytes` until each is packed or asked for its tensor.
Model read_model(Bytes bytes, const ModelOverrides& overrides = {});

}  // namespace loadstone::onnx
