#include "ops/registry.h"

#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {

OperatorDefinition& OperatorDefinition::since(int64_t opset) {
  first_opset = opset;
  return *this;
}

OperatorDefinition& OperatorDefinition::inputs(int least, int most) {
  input_counts = {least, std::max(least, most)};
  return *this;
}

OperatorDefinition& OperatorDefinition::outputs(int least, int most) {
  output_counts = {least, std::max(least, most)};
  return *this;
}

OperatorDefinition& OperatorDefinition::inputs_may_be_left_out() {
  any_input_optional = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::plans_with(std::initializer_list<int> indices) {
  for (const int index : indices) planning_inputs |= 1U << index;
  return *this;
}

OperatorDefinition& OperatorDefinition::widens(TypeSet types) {
  widened_types = types;
  return *this;
}

OperatorDefinition& OperatorDefinition::elementwise() {
  is_elementwise = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::shape_query() {
  is_shape_query = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::strided_inputs(std::initializer_list<int> indices) {
  strided_input_bits = indices.size() == 0 ? UINT32_MAX : 0;
  for (const int index : indices) strided_input_bits |= 1U << index;
  return *this;
}

OperatorDefinition& OperatorDefinition::strided_outputs() {
  has_strided_outputs = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::along_axis(int64_t fallback, int64_t opset) {
  default_axis = fallback;
  axis_opset = opset;
  return *this;
}

OperatorDefinition& OperatorDefinition::along_axes_in(size_t input, bool none_means_all) {
  axes_input = input;
  no_axes_means_all = none_means_all;
  return *this;
}

OperatorDefinition& OperatorDefinition::lowered_by(std::function<void(Graph&, Node&)> removal) {
  lower = std::move(removal);
  return *this;
}

OperatorDefinition& OperatorDefinition::upgrade(std::function<void(Graph&, Node&)> step) {
  upgrades.push_back(std::move(step));
  return *this;
}

OperatorDefinition& OperatorDefinition::was_attribute(const std::string& name, int index, int64_t opset) {
  return upgrade([=](Graph& graph, Node& node) {
    if (node.opset >= opset || !node.attributes.has(name)) return;
    Tensor tensor;
    if (const auto* real = std::get_if<float>(&node.attributes.entries().at(name))) {
      tensor = Tensor::of<float>({}, {*real});
    } else {
      const Shape& list = node.attributes.get<Shape>(name);
      tensor = integer_vector(list);
    }
    graph.set_input(node, index, graph.add_constant(name, std::move(tensor)));
    node.attributes.erase(name);
  });
}

Registry Registry::built_in() {
  Registry registry;
  register_activations(registry);
  register_arithmetic(registry);
  register_cast(registry);
  register_logic(registry);
  register_math(registry);

  register_concat(registry);
  register_gather(registry);
  register_generators(registry);
  register_pad(registry);
  register_rearrange(registry);
  register_reshape(registry);

  register_attention(registry);
  register_convolution(registry);
  register_matmul(registry);
  register_normalization(registry);
  register_pooling(registry);
  register_recurrent(registry);
  register_reductions(registry);
  register_softmax(registry);

  register_containers(registry);
  register_control_flow(registry);
  register_scan(registry);
  return registry;
}

OperatorDefinition& Registry::declare(std::string_view domain, std::string_view op_type) {
  return definitions_[{std::string(domain), std::string(op_type)}] = {};
}

const OperatorDefinition* Registry::find(const Node& node) const {
  const auto found = definitions_.find({node.domain, node.op_type});
  return found != definitions_.end() ? &found->second : nullptr;
}

const OperatorDefinition& Registry::at(const Node& node) const { return definitions_.at({node.domain, node.op_type}); }

std::vector<std::string> Registry::names() const {
  std::vector<std::string> all;
  for (const auto& [key, definition] : definitions_) {
    if (key.first != kFusedDomain) all.push_back(qualified_name(key.first, key.second));
  }
  return all;
}

std::string qualified_name(std::string_view domain, std::string_view op_type) {
  return message("{}{}{}", domain, domain.empty() ? "" : ".", op_type);
}

}  // namespace loadstone
