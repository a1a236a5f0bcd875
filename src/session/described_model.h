#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/graph.h"
#include "loadstone/model_description.h"
#include "session/certain_types.h"

namespace loadstone {

// The description of a graph as written, and the way back from it to the graph.
class DescribedModel {
 public:
  struct Origin {
    Graph* graph;
    Node* node;
    NodeDescription* description;
  };

  // The graph's variables must have their hints.
  DescribedModel(Graph& graph, ModelMetadata metadata, std::filesystem::path path);

  const ModelDescription& description() const { return model_; }
  // By id.
  const std::vector<Origin>& nodes() const { return origins_; }
  bool has(const Variable* variable) const { return values_.contains(variable); }
  // A capture has the description of the value that it stands for.
  const ValueDescription* of(const Variable* variable) const { return values_.at(variable); }

 private:
  const ValueDescription* describe(const Variable* variable, const ConstantHandle& default_value = nullptr);
  void describe(Graph& graph, GraphDescription& described);

  ModelDescription model_;
  CertainTypes types_;
  std::vector<Origin> origins_;
  std::unordered_map<const Variable*, const ValueDescription*> values_ = {{nullptr, nullptr}};
  std::unordered_set<std::string> names_;
};

}  // namespace loadstone
