#include "graph/graph.h"

#include <algorithm>
#include <unordered_map>

#include "base/format.h"

namespace loadstone {
namespace {

// Searching more, once for each of them, would take time in proportion to the square of their number.
constexpr size_t kMostSearchedReaders = 256;

void add_reader(Variable* variable, Node& node) {
  if (!variable->reader_index.empty()) variable->reader_index.emplace(&node, variable->readers.size());
  variable->readers.push_back(&node);
}

// The last reader takes the place of the one that goes.
void remove_indexed_reader(Variable* variable, const Node& node) {
  std::vector<Node*>& readers = variable->readers;
  auto& index = variable->reader_index;
  for (size_t place = index.size(); place < readers.size(); ++place) index.emplace(readers[place], place);
  const size_t place = index.extract(index.lower_bound({&node, 0})).value().second;
  if (index.erase({readers.back(), readers.size() - 1}) > 0) index.emplace(readers.back(), place);
  readers[place] = readers.back();
  readers.pop_back();
}

void remove_reader(Variable* variable, const Node& node) {
  if (variable->reader_index.empty() && variable->readers.size() <= kMostSearchedReaders) {
    variable->readers.erase(std::ranges::find(variable->readers, &node));
  } else {
    remove_indexed_reader(variable, node);
  }
  if (!variable->is_used()) variable->constant.reset();
}

struct SortVisit {
  Node* node;
  std::vector<Variable*> waiting_for;
};

[[noreturn]] void fail_cycle(const std::vector<SortVisit>& path, const Node* repeated) {
  constexpr size_t kMostNamed = 8;
  std::string cycle = to_string(*repeated);
  auto step = std::ranges::find(path, repeated, &SortVisit::node) + 1;
  for (size_t named = 1; step != path.end() && named < kMostNamed; ++step, ++named) {
    cycle += message(" needs {}, which", *step->node);
  }
  fail_graph("the graph has a cycle: {} needs {}{}. A graph may have none; repetition is written with Loop or Scan.",
             cycle, step == path.end() ? "" : "more nodes, and in the end ", *repeated);
}

}  // namespace

void require_ports(const Subgraph& subgraph, size_t inputs, size_t outputs) {
  if (subgraph.graph->inputs.size() == inputs && subgraph.graph->outputs.size() == outputs) return;
  fail_graph("its {} has {} inputs and {} outputs, but the node needs {} and {}.", subgraph.attribute,
             subgraph.graph->inputs.size(), subgraph.graph->outputs.size(), inputs, outputs);
}

std::vector<Variable*> Node::reads() const {
  std::vector<Variable*> all = inputs;
  std::erase(all, nullptr);
  all.insert(all.end(), captures.begin(), captures.end());
  return all;
}

size_t Node::subgraph_index(std::string_view attribute) const {
  const auto found = std::ranges::find(subgraphs, attribute, &Subgraph::attribute);
  if (found == subgraphs.end()) fail_graph("the graph attribute \"{}\" is required, but missing.", attribute);
  return static_cast<size_t>(found - subgraphs.begin());
}

std::string to_string(const Node& node) {
  const bool is_rewritten = !node.original_type.empty() && node.original_type != node.op_type;
  const std::string type = printable(is_rewritten ? node.original_type + ", run as " + node.op_type : node.op_type);
  if (node.name.empty() && !node.outputs.empty() && node.outputs[0] != nullptr) {
    return message("the node that makes {} ({})", in_quotes(node.outputs[0]->name), type);
  }
  return message("node {} ({})", in_quotes(node.name), type);
}

Variable* Graph::add_variable(std::string value_name) {
  return &variables_.emplace_back(Variable{.name = std::move(value_name)});
}

Variable* Graph::add_constant(std::string value_name, Tensor tensor) {
  Variable* variable = add_variable(std::move(value_name));
  variable->constant = make_constant(std::move(tensor));
  return variable;
}

void Graph::add_output(ValueInfo info, Variable* variable) {
  outputs.push_back({std::move(info), variable, nullptr});
  ++variable->output_uses;
}

Node& Graph::insert(Node node, const Node* before) {
  const auto position = nodes.insert(before != nullptr ? before->position : nodes.end(), std::move(node));
  Node& inserted = *position;
  inserted.position = position;
  for (Variable* variable : inserted.reads()) add_reader(variable, inserted);
  for (Variable* output : inserted.outputs) {
    if (output != nullptr) output->producer = &inserted;
  }
  return inserted;
}

Node Graph::remove(Node& node) {
  for (Variable* variable : node.reads()) remove_reader(variable, node);
  for (Variable* output : node.outputs) {
    if (output != nullptr && output->producer == &node) output->producer = nullptr;
  }
  Node removed = std::move(node);
  nodes.erase(removed.position);
  return removed;
}

void Graph::remove_if_dead(Node& node) {
  std::vector<Variable*> suspects;
  const auto examine = [&](Node& candidate) {
    const auto keeps_alive = [&](const Variable* output) {
      return output != nullptr && output->producer == &candidate && output->is_used();
    };
    if (std::ranges::any_of(candidate.outputs, keeps_alive)) return;
    for (Variable* variable : remove(candidate).reads()) suspects.push_back(variable);
  };
  examine(node);
  while (!suspects.empty()) {
    Node* producer = suspects.back()->producer;
    suspects.pop_back();
    if (producer != nullptr) examine(*producer);
  }
}

void Graph::set_input(Node& node, size_t index, Variable* variable) {
  if (index >= node.inputs.size()) node.inputs.resize(index + 1);
  if (variable != nullptr) add_reader(variable, node);
  if (node.inputs[index] != nullptr) remove_reader(node.inputs[index], node);
  node.inputs[index] = variable;
}

void Graph::remove_capture(Node& node, size_t subgraph, size_t index) {
  auto outer = node.captures.begin() + static_cast<ptrdiff_t>(index);
  for (size_t i = 0; i < subgraph; ++i) outer += std::ssize(node.subgraphs[i].graph->captures);
  remove_reader(*outer, node);
  node.captures.erase(outer);
  std::vector<Variable*>& inner = node.subgraphs[subgraph].graph->captures;
  inner.erase(inner.begin() + static_cast<ptrdiff_t>(index));
}

void Graph::replace_uses(Variable* from, Variable* to) {
  from->reader_index.clear();
  from->replacement = to;
  for (Node* reader : std::exchange(from->readers, {})) {
    std::ranges::replace(reader->inputs, from, to);
    std::ranges::replace(reader->captures, from, to);
    add_reader(to, *reader);
  }
  if (from->output_uses == 0) return;
  for (Port& port : outputs) {
    if (port.variable == from) port.variable = to;
  }
  to->output_uses += std::exchange(from->output_uses, 0);
}

std::unique_ptr<Graph> Graph::clone(std::unordered_map<const Variable*, Variable*>& copies) const {
  auto copy = std::make_unique<Graph>();
  copy->name = name;
  for (const Variable& variable : variables_) {
    copies[&variable] = &copy->variables_.emplace_back(Variable{
        .name = variable.name, .constant = variable.constant, .hint = variable.hint, .declared = variable.declared});
  }
  const auto copied = [&](std::vector<Variable*> variables) {
    for (Variable*& variable : variables) variable = variable != nullptr ? copies.at(variable) : nullptr;
    return variables;
  };
  for (const Port& input : inputs) copy->inputs.push_back({input.info, copies.at(input.variable), input.default_value});
  for (const Port& output : outputs) copy->add_output(output.info, copies.at(output.variable));
  copy->captures = copied(captures);
  for (const Node& node : nodes) {
    Node twin = {node.op_type,       node.domain,         node.opset,           node.name,
                 node.original_type, copied(node.inputs), copied(node.outputs), node.attributes};
    twin.captures = copied(node.captures);
    for (const Subgraph& subgraph : node.subgraphs)
      twin.subgraphs.push_back({subgraph.attribute, subgraph.graph->clone(copies)});
    copy->insert(std::move(twin));
  }
  return copy;
}

void Graph::sort() {
  enum class State { New, OnPath, Placed };
  std::unordered_map<const Node*, State> states;
  std::vector<Node*> order;
  std::vector<SortVisit> path;  // An explicit stack: a chain of nodes may be longer than the real one allows.
  const auto enter = [&](Node* node) {
    if (node == nullptr || states[node] == State::Placed) return;
    if (states[node] == State::OnPath) fail_cycle(path, node);
    states[node] = State::OnPath;
    path.push_back({node, node->reads()});
  };
  for (Node& start : nodes) {
    enter(&start);
    while (!path.empty()) {
      if (path.back().waiting_for.empty()) {
        states[path.back().node] = State::Placed;
        order.push_back(path.back().node);
        path.pop_back();
      } else {
        Node* producer = path.back().waiting_for.back()->producer;
        path.back().waiting_for.pop_back();
        enter(producer);
      }
    }
  }
  for (const Node* node : order) nodes.splice(nodes.end(), nodes, node->position);
}

}  // namespace loadstone
