// Reads and writes ONNX models, and the files that hold tensors. This header is the entry point for reading a model.
//
// The protobuf wire format is decoded in place from the mapped file (wire.h), so weights are never copied. Each
// *_proto file decodes one message of onnx.proto. graph_proto.h builds the Graph and inlines the model's functions,
// once graph_extent.h has checked that the result stays within the limits. external_data.h finds weights in other
// files, ort_format.h translates .ort files, additions.h writes a program's nodes in, and graph_writer.h and
// model_writer.h save a model. tensor_file.cpp reads and writes .npy, .npz and .pb files.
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
};

// Opens a model's files, and applies the overrides that replace parts of them.
Source open_source(const std::filesystem::path& path, const ModelOverrides& overrides);
Source open_source(Bytes bytes, const ModelOverrides& overrides);

ModelMetadata read_metadata(Source source);

// The sizes that the overrides give an axis, by its name and by its denotation.
std::vector<int64_t> overridden_sizes(const Dimension& dimension, const ModelOverrides& overrides);

// Error messages do not name the model's file, so the caller must add it.
Model read_model(const std::filesystem::path& path, const ModelOverrides& overrides = {});

Model read_model(Source& source, const ModelOverrides& overrides);

// The model's constants refer to `bytes` until each is packed or asked for its tensor.
Model read_model(Bytes bytes, const ModelOverrides& overrides = {});

}  // namespace loadstone::onnx
