#include "runtime/device/host_nodes.h"

#include "runtime/planning.h"

namespace loadstone {

std::unordered_set<const Node*> find_host_arithmetic(const Graph& graph, const Registry& registry) {
  std::unordered_set<const Node*> found = find_nodes_free_of_data(graph, registry);
  const auto is_data = [&](const Variable* input) {
    return input != nullptr && input->producer != nullptr && !found.contains(input->producer);
  };
  for (const Node& node : graph.nodes) {
    if (node.is("DequantizeLinear") || (!registry.at(node).is_shape_query && std::ranges::any_of(node.inputs, is_data)))
      found.erase(&node);
  }
  return found;
}

bool reads_only_shapes(const Node& node, const OperatorDefinition& definition) {
  return definition.is_shape_query ||
         (definition.ignores_elements && node.inputs[0]->type() != ElementType::Undefined &&
          !definition.widened_types.has(node.inputs[0]->type()));
}

}  // namespace loadstone
