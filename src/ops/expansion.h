#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace loadstone {

// Writes a node out in other operators at load. This is how an operator without a kernel of its own runs. The new
// nodes are at the newest opset, keep the old one's name for errors, and may be expanded in turn.
class Expansion {
 public:
  Expansion(Graph& graph, Node& node) : graph_(graph), node_(node) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  // Those of these attributes that the node has.
  Attributes attributes(std::initializer_list<std::string_view> names) const;
  // Null if it is left out.
  Variable* input(size_t index) const { return node_.input(index); }
  bool wants(size_t output) const { return output < node_.outputs.size() && node_.outputs[output] != nullptr; }

  // Adds a node, and returns its output. Outside the default domain, the operator is spelled "domain.Name".
  Variable* operator()(std::string_view op, std::initializer_list<Variable*> inputs);
  Variable* operator()(std::string_view op, std::vector<Variable*> inputs, Attributes attributes);
  std::vector<Variable*> several(size_t outputs, std::string_view op, std::vector<Variable*> inputs,
                                 Attributes attributes);
  // Adds a node that makes the same outputs as the old one, and gives them.
  void become(std::string_view op, std::vector<Variable*> inputs, Attributes attributes);
  // Adds a node that runs one of the old one's subgraphs.
  Variable* call(std::string_view subgraph, Variable* input);

  Variable* constant(Tensor tensor);
  Variable* integer(int64_t value);
  Variable* integers(const Shape& values);
  Variable* floats(const std::vector<float>& values);
  // A scalar of the type of `model`.
  Variable* like(double value, Variable* model);
  Variable* cast(Variable* value, ElementType type);
  // A float32 for a 16-bit float, and otherwise the value itself.
  Variable* widen(Variable* value) { return (*this)("loadstone.Widen", {value}); }
  // The size of one axis, as a scalar.
  Variable* size_of(Variable* value, int64_t axis);
  // The sizes of its axes from `first` up to but not including `end`.
  Variable* sizes_of(Variable* value, int64_t first, int64_t end = INT64_MAX);
  // 0 up to but not including `count`.
  Variable* count_to(Variable* count) { return (*this)("Range", {integer(0), count, integer(1)}); }
  // Its shape is these vectors, one after the other.
  Variable* reshape(Variable* value, std::vector<Variable*> sizes);
  Variable* unsqueeze(Variable* value, const Shape& axes) { return (*this)("Unsqueeze", {value, integers(axes)}); }
  // Adds `addend`, unless it is null.
  Variable* plus(Variable* value, Variable* addend);

  void give(size_t output, Variable* value);
  void give(Variable* value) { give(0, value); }

  // Removes the old node. Throws if an output that is read was not given.
  void finish();

 private:
  Node draft(size_t outputs, std::string_view op, std::vector<Variable*> inputs, Attributes attributes);

  Graph& graph_;
  Node& node_;
};

}  // namespace loadstone
