#include "runtime/planning.h"

namespace loadstone {

std::unordered_set<const Node*> find_nodes_free_of_data(const Graph& graph, const Registry& registry) {
  std::unordered_set<const Node*> free_of_data;
  const auto is_free = [&](const Variable* input) {
    return input == nullptr || input->constant || free_of_data.contains(input->producer);
  };
  for (const Node& node : graph.nodes) {
    const OperatorDefinition& definition = registry.at(node);
    if (definition.create && !definition.is_random &&
        (definition.is_shape_query || std::ranges::all_of(node.inputs, is_free)))
      free_of_data.insert(&node);
  }
  return free_of_data;
}

bool has_same_elements(const Tensor& a, const Tensor& b) {
  if (a.type() == ElementType::String) return std::ranges::equal(a.elements<std::string>(), b.elements<std::string>());
  return std::equal(a.data(), a.data() + a.byte_size(), b.data());
}

}  // namespace loadstone
