// What a client builds a model from. A part that is added to another belongs to that one from then on.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "loadstone/graph_addition.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {

template <class Content>
struct ModelPart {
  Content content;
  bool is_owned = false;
  bool is_view = false;  // It is one of the structs of plugins/graph_view.h.
};

using ValueInfoHandle = ModelPart<ValueInfo>;
using NodeHandle = ModelPart<NodeDefinition>;

struct GraphParts {
  std::vector<std::unique_ptr<ValueInfoHandle>> inputs;
  std::vector<std::unique_ptr<ValueInfoHandle>> outputs;
  std::vector<std::unique_ptr<NodeHandle>> nodes;
  std::map<std::string, const ValueHandle*> initializers;
  std::map<const ValueHandle*, std::unique_ptr<ValueHandle>> values;  // Owns the initializers.
};

using GraphHandle = ModelPart<GraphParts>;

// OrtModel.
struct ModelHandle {
  std::map<std::string, int64_t> opsets;
  std::unique_ptr<GraphHandle> graph;

  // It shares the initializers' memory. Throws if there is no graph.
  GraphAddition addition() const;
};

}  // namespace loadstone::ort_api
