#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace loadstone {

// The types of a graph as written: the file's declarations, and the sizes and names of axes that hold in every run.
//
// A hint's sizes only held for a few stand-in inputs, and a provider compiles for the sizes that it is told. So such a
// size counts only where the node's own rule makes it independent of the free axes.
class CertainTypes {
 public:
  // The graph's variables must have their hints.
  explicit CertainTypes(const Graph& graph) { visit(graph); }

  const ValueType& of(const Variable& variable) { return entry(variable); }

 private:
  using Axes = std::vector<Dimension>;

  ValueType& entry(const Variable& variable);
  // Null if the rank is unknown.
  const Axes* axes_of(const Variable* variable);
  void visit(const Graph& graph);
  // Each gives what is certain about the axes of the node's output, or fewer axes if nothing is.
  Axes implied_by(const Node& node, const Variable& output);
  Axes broadcast(const Node& node);
  Axes axis_by_axis(const Node& node, const Variable& output);
  Axes product(const Node& node);
  Axes gathered(const Node& node);

  std::unordered_map<const Variable*, ValueType> types_;
};

}  // namespace loadstone
