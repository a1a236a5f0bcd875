#include "session/custom_operators.h"

#include <set>

namespace loadstone {
namespace {

constexpr std::string_view kReplacedPrefix = "custom:";

CustomNode::Operand describe_operand(const Variable* variable) {
  if (variable == nullptr) return {};
  CustomNode::Operand operand = {.info = {variable->name}, .is_used = variable->is_used()};
  ValueType& type = operand.info.type;
  if (variable->type() != ElementType::Undefined) type = {ValueType::Kind::Tensor, variable->type()};
  if (variable->rank() >= 0) type.shape.emplace(static_cast<size_t>(variable->rank()));
  if (variable->constant) {
    operand.constant = variable->constant->tensor();
    for (int64_t axis = 0; axis < variable->rank(); ++axis) (*type.shape)[axis].size = operand.constant->shape()[axis];
  }
  return operand;
}

CustomNode describe_node(const Node& node, const CustomOperator& definition) {
  if (!node.subgraphs.empty()) fail_graph("it has a graph attribute, which a custom operator cannot take.");
  CustomNode described = {node.name, definition.domain, definition.name, node.opset};
  for (const Variable* input : node.inputs) described.inputs.push_back(describe_operand(input));
  for (const Variable* output : node.outputs) described.outputs.push_back(describe_operand(output));
  for (const auto& [name, attribute] : node.attributes.entries()) {
    if (!std::holds_alternative<ValueType>(attribute)) described.attributes[name] = node.attributes.tensor(name);
  }
  return described;
}

class CustomAdapter final : public DynamicOperator {
 public:
  CustomAdapter(const Node& node, const CustomOperator& definition)
      : kernel_(definition.create(describe_node(node, definition))) {}

  void run(DynamicContext& context) const override {
    Call call(context);
    kernel_(call);
  }

 private:
  class Call final : public CustomCall {
   public:
    explicit Call(DynamicContext& context) : context_(context) {}

    const Value& input(int index) const override { return context_.input(checked(index)); }
    void set_output(int index, Value value) override { context_.set_output(checked(index), std::move(value)); }
    void for_each(int64_t count, const std::function<void(int64_t)>& task) const override {
      context_.threads().for_each(count, [&](int64_t number, int) { task(number); });
    }

   private:
    static int checked(int index) {
      if (index < 0) fail_argument("the operator asks for operand {}.", index);
      return index;
    }

    DynamicContext& context_;
  };

  CustomKernel kernel_;
};

void move_replaced_nodes(Graph& graph, const std::set<std::string>& replaced) {
  for (Node& node : graph.nodes) {
    if (replaced.contains(qualified_name(node.domain, node.op_type))) node.domain.insert(0, kReplacedPrefix);
    for (const Subgraph& subgraph : node.subgraphs) move_replaced_nodes(*subgraph.graph, replaced);
  }
}

}  // namespace

void adopt_custom_operators(std::span<const CustomOperator> operators, Graph& graph, Registry& registry) {
  std::set<std::string> replaced;
  for (const CustomOperator& added : operators) {
    if (registry.find({.op_type = added.name, .domain = added.domain}) != nullptr)
      replaced.insert(qualified_name(added.domain, added.name));
  }
  if (!replaced.empty()) move_replaced_nodes(graph, replaced);
  for (const CustomOperator& added : operators) {
    const bool replaces = replaced.contains(qualified_name(added.domain, added.name));
    OperatorDefinition& definition =
        registry.declare(message("{}{}", replaces ? kReplacedPrefix : "", added.domain), added.name);
    definition.inputs(0, CountRange::kMany).outputs(0, CountRange::kMany).optional_inputs();
    definition.is_custom = true;
    definition.create_dynamic = [added](const Node& node) { return std::make_unique<CustomAdapter>(node, added); };
  }
}

void restore_replaced_nodes(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.domain.starts_with(kReplacedPrefix)) node.domain.erase(0, kReplacedPrefix.size());
    for (const Subgraph& subgraph : node.subgraphs) restore_replaced_nodes(*subgraph.graph);
  }
}

}  // namespace loadstone
