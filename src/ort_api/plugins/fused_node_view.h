#pragma once

#include "ort_api/plugins/graph_view.h"

namespace loadstone::ort_api {

// The view of a node that stands for a compiled group. A plug-in may keep it for as long as it runs, so it holds
// nothing of the model but the names and types of its operands.
class FusedNodeView {
 public:
  explicit FusedNodeView(const NodeDescription& node)
      : graph_({model_, schemas_, weights_mutex_}, {.nodes = {detached(node)}}, nullptr) {}

  const NodeView* get() const { return graph_.nodes[0]; }

 private:
  NodeDescription detached(NodeDescription node) {
    for (std::vector<const ValueDescription*>* operands : {&node.inputs, &node.outputs}) {
      for (const ValueDescription*& value : *operands)
        value = &model_.values.emplace_back(ValueDescription{value->info});
    }
    return node;
  }

  ModelDescription model_;
  Schemas schemas_;
  std::mutex weights_mutex_;
  GraphView graph_;
};

}  // namespace loadstone::ort_api
