#include "optimize/channel_counts.h"

#include "base/strings.h"

namespace loadstone {
namespace {

// Null if a size may vary.
const Shape* fixed_shape_of(const Variable& variable) {
  if (variable.constant) return &variable.constant->shape();
  return variable.hint.sizes_are_fixed && variable.hint.shape ? &*variable.hint.shape : nullptr;
}

}  // namespace

ChannelCounts::ChannelCounts(const Graph& graph, const Registry& registry) {
  // Each run's inputs are held to the sizes that they declare.
  for (const Port& input : graph.inputs) {
    const std::optional<Shape>& shape = input.variable->hint.shape;
    if (shape && shape->rank() > 1) counts_[input.variable] = (*shape)[1];
  }
  for (const Node& node : graph.nodes) {
    if (node.outputs.empty() || node.outputs[0] == nullptr || node.input(0) == nullptr) continue;
    // A larger count could overflow in a Concat.
    if (const int64_t count = of_output(node, registry.at(node)); count >= 0 && count <= INT32_MAX)
      counts_[node.outputs[0]] = count;
  }
}

int64_t ChannelCounts::of(const Variable* variable) const {
  if (const Shape* shape = fixed_shape_of(*variable)) return shape->rank() > 1 ? (*shape)[1] : -1;
  const auto found = counts_.find(variable);
  return found != counts_.end() ? found->second : -1;
}

int64_t ChannelCounts::of_output(const Node& node, const OperatorDefinition& definition) const {
  if (!node.domain.empty() && node.domain != kFusedDomain) return -1;
  if (node.is("Conv") || node.is("ConvTranspose")) {
    const Shape* filters = fixed_shape_of(*node.inputs[1]);
    if (filters == nullptr || filters->rank() < 3) return -1;
    if (node.is("Conv")) return (*filters)[0];
    return node.attributes.integer("group", 1) == 1 ? (*filters)[1] : -1;
  }
  if (node.is("Concat")) return of_concat(node);
  if (node.is("Reshape")) {
    const Node* query = node.inputs[1]->producer;
    const bool restores = query != nullptr && query->is("Shape") && query->attributes.entries().empty();
    return restores && of(query->inputs[0]) > 0 ? of(query->inputs[0]) : -1;
  }
  if (definition.has_scalar_parameters ||
      matches(node.op_type, "AveragePool|BatchNormalization|GroupNormalization|InstanceNormalization|MaxPool"))
    return of(node.inputs[0]);
  return definition.is_elementwise && !node.attributes.has("axis") ? of_broadcast(node) : -1;
}

int64_t ChannelCounts::of_broadcast(const Node& node) const {
  const int64_t rank = node.outputs[0]->rank();
  for (const Variable* input : node.inputs) {
    if (input == nullptr || rank < 2) continue;
    const Shape* shape = fixed_shape_of(*input);
    const int64_t count = input->rank() == rank                           ? of(input)
                          : shape != nullptr && shape->rank() == rank - 1 ? (*shape)[0]
                                                                          : -1;
    if (count > 1) return count;
  }
  return -1;
}

int64_t ChannelCounts::of_concat(const Node& node) const {
  const int64_t axis = node.attributes.integer("axis", 1);
  const int64_t rank = node.inputs[0]->rank();
  if (rank < 2) return -1;
  if (axis != 1 && axis != 1 - rank) return of(node.inputs[0]);
  int64_t total = 0;
  for (const Variable* input : node.inputs) {
    if (of(input) < 0 || of(input) > INT32_MAX) return -1;
    total += of(input);
  }
  return total;
}

}  // namespace loadstone
