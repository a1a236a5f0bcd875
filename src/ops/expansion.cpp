#include "ops/expansion.h"

#include "ops/registry.h"
#include "ops/shapes.h"

namespace loadstone {

Attributes Expansion::attributes(std::initializer_list<std::string_view> names) const {
  Attributes chosen;
  for (const auto& [name, value] : node_.attributes.entries()) {
    if (std::ranges::count(names, name) > 0) chosen.set(name, value);
  }
  return chosen;
}

Node Expansion::draft(size_t outputs, std::string_view op, std::vector<Variable*> inputs, Attributes attributes) {
  const size_t dot = op.rfind('.');
  Node node = make_node(op.substr(dot + 1), std::move(inputs), std::move(attributes));
  if (dot != op.npos) node.domain = op.substr(0, dot);
  inherit_name(node, node_);
  for (size_t i = 0; i < outputs; ++i) {
    const size_t namesake = wants(i) ? i : 0;
    node.outputs.push_back(graph_.add_variable(wants(namesake) ? node_.outputs[namesake]->name : node_.name));
  }
  return node;
}

std::vector<Variable*> Expansion::several(size_t outputs, std::string_view op, std::vector<Variable*> inputs,
                                          Attributes attributes) {
  return graph_.insert(draft(outputs, op, std::move(inputs), std::move(attributes)), &node_).outputs;
}

Variable* Expansion::operator()(std::string_view op, std::vector<Variable*> inputs, Attributes attributes) {
  return several(1, op, std::move(inputs), std::move(attributes))[0];
}

Variable* Expansion::operator()(std::string_view op, std::initializer_list<Variable*> inputs) {
  return (*this)(op, inputs, {});
}

void Expansion::become(std::string_view op, std::vector<Variable*> inputs, Attributes attributes) {
  Node node = draft(0, op, std::move(inputs), std::move(attributes));
  node.outputs = node_.outputs;
  graph_.insert(std::move(node), &node_);
}

Variable* Expansion::call(std::string_view subgraph, Variable* input) {
  Node node = draft(1, "loadstone.Call", {input}, {});
  const auto callee = node_.subgraphs.begin() + static_cast<ptrdiff_t>(node_.subgraph_index(subgraph));
  auto first = node_.captures.begin();
  for (auto earlier = node_.subgraphs.begin(); earlier != callee; ++earlier)
    first += std::ssize(earlier->graph->captures);
  node.captures.assign(first, first + std::ssize(callee->graph->captures));
  // An empty graph with as many captures keeps the old node whole until it is removed.
  node.subgraphs.push_back({callee->attribute, std::exchange(callee->graph, std::make_unique<Graph>())});
  callee->graph->captures.resize(node.captures.size());
  return graph_.insert(std::move(node), &node_).outputs[0];
}

Variable* Expansion::constant(Tensor tensor) { return graph_.add_constant("constant", std::move(tensor)); }

Variable* Expansion::integer(int64_t value) { return constant(Tensor::of<int64_t>({}, {value})); }

Variable* Expansion::integers(const Shape& values) { return constant(integer_vector(values)); }

Variable* Expansion::floats(const std::vector<float>& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

Variable* Expansion::like(double value, Variable* model) {
  return (*this)("CastLike", {constant(Tensor::of<double>({}, {value})), model});
}

Variable* Expansion::cast(Variable* value, ElementType type) {
  return (*this)("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

Variable* Expansion::size_of(Variable* value, int64_t axis) {
  return (*this)("Gather", {(*this)("Shape", {value}), integer(axis)});
}

Variable* Expansion::sizes_of(Variable* value, int64_t first, int64_t end) {
  return (*this)("Shape", {value}, {{"start", first}, {"end", end}});
}

Variable* Expansion::reshape(Variable* value, std::vector<Variable*> sizes) {
  return (*this)("Reshape", {value, (*this)("Concat", std::move(sizes), {{"axis", 0}})});
}

Variable* Expansion::plus(Variable* value, Variable* addend) {
  return addend != nullptr ? (*this)("Add", {value, addend}) : value;
}

void Expansion::give(size_t output, Variable* value) {
  if (wants(output)) graph_.replace_uses(node_.outputs[output], value);
}

void Expansion::finish() {
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (wants(i) && node_.outputs[i]->producer == &node_ && node_.outputs[i]->is_used()) {
      fail_graph("its output {} is read, but only training makes that one.", i);
    }
  }
  graph_.remove(node_);
}

}  // namespace loadstone
