#include "session/described_model.h"

#include "base/format.h"
#include "base/strings.h"

namespace loadstone {

DescribedModel::DescribedModel(Graph& graph, ModelMetadata metadata, std::filesystem::path path)
    : model_{std::move(path), std::move(metadata)}, types_(graph) {
  describe(graph, model_.graph);
  model_.node_count = origins_.size();
}

const ValueDescription* DescribedModel::describe(const Variable* variable, const ConstantHandle& default_value) {
  if (const auto known = values_.find(variable); known != values_.end()) return known->second;
  // Functions that were written out, and sibling subgraphs, can have brought one name several times.
  std::string name = variable->name;
  while (name.empty() || !names_.insert(name).second) name = message("{}_{}", name, values_.size());
  ValueDescription& value = model_.values.emplace_back(ValueDescription{{name, types_.of(*variable)}});
  value.is_constant = variable->constant != nullptr;
  if (const ConstantHandle weight = value.is_constant ? variable->constant : default_value) {
    value.weight = [weight] { return weight->tensor(); };
    if (weight->origin) value.external = *weight->origin;
  }
  return values_[variable] = &value;
}

void DescribedModel::describe(Graph& graph, GraphDescription& described) {
  described.name = graph.name;
  for (const Port& input : graph.inputs) described.inputs.push_back(describe(input.variable, input.default_value));
  for (const Port& output : graph.outputs) described.outputs.push_back(describe(output.variable));
  described.nodes.reserve(graph.nodes.size());
  for (Node& node : graph.nodes) {
    NodeDescription& one = described.nodes.emplace_back(
        NodeDescription{origins_.size(), node.name, node.domain, node.op_type, node.opset});
    origins_.push_back({&graph, &node, &one});
    for (const Variable* input : node.inputs) one.inputs.push_back(describe(input));
    for (const Variable* output : node.outputs) one.outputs.push_back(describe(output));
    for (const Variable* capture : node.captures) {
      if (!loadstone::has(one.captures, describe(capture))) one.captures.push_back(describe(capture));
    }
    for (const auto& [name, attribute] : node.attributes.entries()) {
      if (std::holds_alternative<ValueType>(attribute)) continue;
      one.attributes[name] = {node.attributes.tensor(name), std::holds_alternative<ConstantHandle>(attribute)};
    }
  }
  // Subgraphs come last, so that the values of this graph keep their names.
  auto one = described.nodes.begin();
  for (const Node& node : graph.nodes) {
    auto outer = node.captures.begin();
    one->subgraphs.resize(node.subgraphs.size());
    for (size_t i = 0; i < node.subgraphs.size(); ++i) {
      for (const Variable* capture : node.subgraphs[i].graph->captures) values_[capture] = describe(*outer++);
      one->subgraphs[i].attribute = node.subgraphs[i].attribute;
      describe(*node.subgraphs[i].graph, one->subgraphs[i]);
    }
    ++one;
  }
}

}  // namespace loadstone
