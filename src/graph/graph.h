// src/graph holds a model in memory. A Graph is a list of Nodes, which read and make Variables. A Variable that is a
// weight has a shared Constant. The reader builds a graph, the optimizer rewrites it, and the providers consume it.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/attributes.h"
#include "graph/constant.h"
#include "loadstone/value_type.h"

namespace loadstone {

class Graph;
struct Node;

// The domain of the operators that the optimizer makes. Model files may not use it.
inline constexpr std::string_view kFusedDomain = "loadstone";

// What the optimizer has inferred. The type and rank are certain where present. Sizes are only likely, and -1 where
// they vary, unless they are fixed.
struct Hint {
  ElementType type = ElementType::Undefined;
  std::optional<Shape> shape;
  bool sizes_are_fixed = false;
  // For a float32 value that stands for one of the model's 16-bit values: that type. A provider may store it so.
  ElementType narrow_type = ElementType::Undefined;
  // The size of axis 1 if it is certain, and otherwise -1. Only a graph as written has it.
  int64_t channels = -1;
};

// A named value of a graph: an input, a capture, a constant or the output of one node.
struct Variable {
  std::string name;
  Node* producer = nullptr;
  ConstantHandle constant;
  std::vector<Node*> readers;  // Once for each time that a node reads it, directly or from a subgraph. In no order.
  int output_uses = 0;
  Hint hint;
  // What the file says of it, with the names of its dimensions. May be null, and may be wrong.
  std::shared_ptr<const ValueType> declared;
  Variable* replacement = nullptr;  // The one that its uses went to, if they did.
  // The Graph's index of `readers`, by node and position. Empty until one of very many is removed.
  std::set<std::pair<const Node*, size_t>> reader_index;

  // Undefined and -1 when not known.
  ElementType type() const { return constant ? constant->type() : hint.type; }
  int64_t rank() const { return constant ? constant->shape().rank() : hint.shape ? hint.shape->rank() : -1; }

  bool is_last_axis(int64_t axis) const { return axis == -1 || (rank() > 0 && axis == rank() - 1); }
  bool is_used() const { return !readers.empty() || output_uses > 0; }
};

struct Subgraph {
  std::string attribute;
  std::unique_ptr<Graph> graph;
};

// Throws unless the subgraph has this many inputs and outputs.
void require_ports(const Subgraph& subgraph, size_t inputs, size_t outputs);

// Change `inputs`, `outputs` and `captures` only through the Graph, which keeps the variables in step.
struct Node {
  std::string op_type;
  std::string domain;  // Empty for the standard's default domain.
  int64_t opset = 0;
  std::string name;
  std::string original_type;      // In the file, if a rewrite has changed it.
  std::vector<Variable*> inputs;  // Null where an optional one is left out; likewise for outputs.
  std::vector<Variable*> outputs;
  Attributes attributes;
  std::vector<Subgraph> subgraphs;
  // The values that the subgraphs read from this graph: the first one's captures, then the second one's, and so on.
  std::vector<Variable*> captures;
  std::pmr::list<Node>::iterator position;

  bool is(std::string_view type, std::string_view in_domain = {}) const {
    return op_type == type && domain == in_domain;
  }
  Variable* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  // Null unless that input is a constant.
  Constant* constant_input(size_t index) const {
    return input(index) != nullptr ? input(index)->constant.get() : nullptr;
  }
  // Every variable that the node reads: its inputs that are present, and its captures.
  std::vector<Variable*> reads() const;
  // Throws if there is no subgraph of this name.
  size_t subgraph_index(std::string_view attribute) const;
};

// For messages: node "conv1" (Conv)
std::string to_string(const Node& node);

// A graph's input or output. An output's name is the port's, so that any variable can serve any number of them.
struct Port {
  ValueInfo info;
  Variable* variable = nullptr;
  ConstantHandle default_value;  // For an input that has an initializer.
};

// Its nodes are always in an order in which they can run. It reads outer values only through `captures`.
class Graph {
  // Every pass walks the nodes. In one piece of memory, they come into cache ahead of it.
  std::pmr::monotonic_buffer_resource node_memory_;

 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::string name;
  std::pmr::list<Node> nodes{&node_memory_};
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Variable*> captures;

  Variable* add_variable(std::string value_name);
  Variable* add_constant(std::string value_name, Tensor tensor);
  void add_output(ValueInfo info, Variable* variable);

  // Adds a node before another, or at the end, and makes it the producer of its outputs.
  Node& insert(Node node, const Node* before = nullptr);
  // Takes a node out. Its outputs stay, for another node to produce.
  Node remove(Node& node);
  // Removes the node if nothing uses its outputs, then likewise the nodes that only it read.
  void remove_if_dead(Node& node);

  void set_input(Node& node, size_t index, Variable* variable);
  void remove_capture(Node& node, size_t subgraph, size_t index);
  // Makes every reader of `from`, and every output that it serves, use `to`.
  void replace_uses(Variable* from, Variable* to);

  // A graph with the same nodes and subgraphs, which shares the constants. `copies` receives each variable's copy.
  std::unique_ptr<Graph> clone(std::unordered_map<const Variable*, Variable*>& copies) const;

  // Orders the nodes so that each follows its producers, moving as few as it can. Throws if there is a cycle.
  void sort();

 private:
  std::deque<Variable> variables_;
};

// Calls `visit` for each node of the graph and of all its subgraphs.
template <class Visit>
void for_each_node(const Graph& graph, const Visit& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Subgraph& subgraph : node.subgraphs) for_each_node(*subgraph.graph, visit);
  }
}

// The same for one node, and for those of its subgraphs.
template <class Visit>
void for_each_node_within(const Node& node, const Visit& visit) {
  visit(node);
  for (const Subgraph& subgraph : node.subgraphs) for_each_node(*subgraph.graph, visit);
}

}  // namespace loadstone
