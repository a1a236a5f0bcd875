#include "runtime/partition.h"

#include <unordered_map>
#include <unordered_set>

namespace loadstone {
namespace {

struct CompiledPart {
  std::shared_ptr<const Provider> provider;
  std::unique_ptr<const Executable> executable;
};

class PartOperator final : public DynamicOperator {
 public:
  PartOperator(const Node& node, std::shared_ptr<const CompiledPart> part)
      : part_(std::move(part)), output_count_(node.outputs.size()) {}

  void run(DynamicContext& context) const override {
    const auto moved = [](const Value& value, const Device* device) -> Value {
      return value.is_tensor() ? on_device(value.tensor(), device) : value;
    };
    std::vector<Value> inputs;
    for (int i = 0; i < context.input_count(); ++i)
      inputs.push_back(moved(context.input(i), part_->provider->device()));
    std::vector<Value> outputs(output_count_);
    part_->executable->run(inputs, outputs, {context.threads()});
    for (int i = 0; i < std::ssize(outputs); ++i) context.set_output(i, moved(outputs[i], nullptr));
  }

 private:
  std::shared_ptr<const CompiledPart> part_;
  size_t output_count_;
};

// Moves consecutive nodes into `part`, and returns a node with the inputs and outputs that join it to the rest.
Node extract_part(Graph& graph, const std::vector<Node*>& stretch, Graph& part) {
  const std::unordered_set<const Node*> members(stretch.begin(), stretch.end());
  std::unordered_map<const Variable*, Variable*> inner = {{nullptr, nullptr}};
  const auto copy_variable = [&](const Variable* outer) {
    Variable* variable = inner[outer] = part.add_variable(outer->name);
    variable->hint = outer->hint;
    variable->constant = outer->constant;
    return variable;
  };

  Node joint = {.domain = std::string(kFusedDomain), .opset = 1, .name = stretch[0]->name};
  for (const Node* node : stretch) {
    for (Variable* read : node->reads()) {
      if (inner.contains(read) || copy_variable(read)->constant) continue;
      part.inputs.push_back({{read->name, {}}, inner[read], nullptr});
      joint.inputs.push_back(read);
    }
    for (Variable* output : node->outputs) {
      if (output == nullptr) continue;
      copy_variable(output);
      if (output->output_uses == 0 &&
          std::ranges::all_of(output->readers, [&](const Node* reader) { return members.contains(reader); }))
        continue;
      part.add_output({output->name, {}}, inner[output]);
      joint.outputs.push_back(output);
    }
  }
  for (Node* node : stretch) {
    Node moved = graph.remove(*node);
    for (auto* variables : {&moved.inputs, &moved.outputs, &moved.captures}) {
      for (Variable*& variable : *variables) variable = inner.at(variable);
    }
    part.insert(std::move(moved));
  }
  return joint;
}

}  // namespace

void assign_to_provider(Graph& graph, const std::shared_ptr<const Provider>& provider, Registry& registry) {
  int parts = 0;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    std::vector<Node*> stretch;
    while (next != graph.nodes.end() && provider->can_run(*next)) stretch.push_back(&*next++);
    const Node* following = next != graph.nodes.end() ? &*next++ : nullptr;
    if (stretch.empty()) continue;

    Graph part;
    Node joint = extract_part(graph, stretch, part);
    joint.op_type = message("{}#{}", provider->name(), ++parts);
    registry.add<PartOperator>(qualified_name(kFusedDomain, joint.op_type),
                               std::make_shared<const CompiledPart>(CompiledPart{provider, provider->compile(part)}));
    graph.insert(std::move(joint), following);
  }
}

}  // namespace loadstone
