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

std::vector<CachePorts> find_caches(const Graph& graph, const Registry& registry) {
  std::vector<CachePorts> caches;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const Variable* present = graph.outputs[output].variable;
    const Node* node = present->producer;
    if (node == nullptr) continue;
    const std::optional<size_t> operand = registry.at(*node).cache_input_of(
        static_cast<size_t>(std::ranges::find(node->outputs, present) - node->outputs.begin()));
    const Variable* past = operand ? node->input(*operand) : nullptr;
    if (past == nullptr || past->output_uses > 0) continue;
    const auto reads_elements = [&](const Node* reader) { return !registry.at(*reader).is_shape_query; };
    const auto input = std::ranges::find(graph.inputs, past, &Port::variable);
    if (input != graph.inputs.end() && std::ranges::count_if(past->readers, reads_elements) == 1)
      caches.push_back({static_cast<size_t>(input - graph.inputs.begin()), output});
  }
  return caches;
}

bool InputGuard::admits(const Tensor& input) const {
  if (!elements_) return true;
  if (input.type() == ElementType::String)
    return std::ranges::equal(input.elements<std::string>(), elements_->elements<std::string>());
  if (std::equal(input.data(), input.data() + input.byte_size(), elements_->data())) return true;
  if (capacity_ < 0 || input.size() != 1 || !kIndexTypes.has(input.type())) return false;
  return (input.type() == ElementType::Int32 ? *input.data<int32_t>() : *input.data<int64_t>()) <= capacity_;
}

}  // namespace loadstone
