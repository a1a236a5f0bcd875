// OrtGraph, OrtNode and OrtValueInfo, as a plug-in reads them. The model editor's handles have the same C types, so
// each view starts with one.
#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "loadstone/model_description.h"
#include "ort_api/attributes.h"
#include "ort_api/editor/model_parts.h"
#include "ort_api/plugins/schemas.h"

namespace loadstone::ort_api {

struct GraphView;
struct NodeView;

// A value, with the part that it plays in one graph.
struct ValueView : ValueInfoHandle {
  const ValueDescription* description = nullptr;
  const NodeView* producer = nullptr;
  size_t output_index = 0;
  std::vector<std::pair<const NodeView*, int64_t>> consumers;  // With the input's index, or -1 for a capture.
  bool is_input = false;
  bool is_output = false;
  bool is_captured = false;
  mutable std::unique_ptr<ValueHandle> weight;  // Once it has been asked for.
  std::mutex* weights_mutex = nullptr;
};

struct NodeView : NodeHandle {
  const NodeDescription* description = nullptr;
  const GraphView* graph = nullptr;
  const Schema* schema = nullptr;
  std::vector<const ValueView*> inputs;
  std::vector<const ValueView*> outputs;
  std::vector<const ValueView*> captures;
  std::vector<AttributeHandle> attributes;
  std::vector<const GraphView*> subgraphs;
};

// What all views of a model share. It must outlive them.
struct ViewContext {
  const ModelDescription& model;
  Schemas& schemas;
  std::mutex& weights_mutex;
};

struct GraphView : GraphHandle {
  // `parent` is the node that holds the graph, if any, and must outlive this.
  GraphView(ViewContext shared, GraphDescription described, const NodeView* parent);
  GraphView(const GraphView&) = delete;
  GraphView& operator=(const GraphView&) = delete;

  ViewContext context;
  const GraphDescription description;
  const NodeView* parent_node;
  bool is_group = false;  // It is being compiled, and then shows no parent, as in ONNX Runtime.
  std::vector<const NodeView*> nodes;
  std::vector<const ValueView*> inputs;
  std::vector<const ValueView*> outputs;
  std::vector<const ValueView*> initializers;

 private:
  ValueView* view_of(const ValueDescription* value);
  void add_node(const NodeDescription& node);

  std::unordered_map<const ValueDescription*, ValueView> values_;
  std::list<NodeView> node_views_;
  std::list<GraphView> subgraphs_;
};

// Throws if the node is one of the model editor's.
const NodeView& view_of(const NodeHandle& node);

}  // namespace loadstone::ort_api
