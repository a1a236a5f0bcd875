// Work that need not be done in a run: what nothing reads, and what depends only on constants.
#include "ops/evaluate.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

// Folding may not grow the model by more than this for one node. A larger ConstantOfShape or Expand is cheap to
// run, and need not stay in memory.
constexpr size_t kMostGrowth = size_t{1} << 20;

// Gives subgraphs their own handle to each outer constant, so that they can fold and pack it.
void pass_constants_inward(Graph& graph, Node& node) {
  size_t outer = node.captures.size();
  for (size_t subgraph = node.subgraphs.size(); subgraph-- > 0;) {
    const std::vector<Variable*>& captures = node.subgraphs[subgraph].graph->captures;
    for (size_t index = captures.size(); index-- > 0;) {
      const ConstantHandle& constant = node.captures[--outer]->constant;
      if (!constant) continue;
      captures[index]->constant = constant;
      graph.remove_capture(node, subgraph, index);
    }
  }
}

void fold_if_constant(Graph& graph, Node& node, const OperatorDefinition& definition) {
  const auto is_known = [](const Variable* input) { return input == nullptr || input->constant; };
  if (!definition.create || !std::ranges::all_of(node.inputs, is_known)) return;

  std::vector<Operand> operands(node.inputs.size());
  std::vector<const Operand*> inputs(node.inputs.size());
  size_t allowance = kMostGrowth;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    operands[i].tensor = node.inputs[i]->constant->tensor();
    inputs[i] = &operands[i];
    allowance += 2 * operands[i].tensor.byte_size();  // Twice, for float16 weights that are cast to float32.
  }
  LooseOutputs outputs(node);
  try {
    const std::unique_ptr<Operator> op = definition.create(node);
    Planning plan({inputs, outputs.pointers}, 1);
    op->prepare(plan);
    if (std::ranges::any_of(outputs.operands,
                            [&](const Operand& output) { return output.tensor.byte_size() > allowance; }))
      return;
    run_now(*op, definition, plan);
  } catch (const Error&) {
    return;  // The node may be in a branch that never runs. If it does run, the error comes then.
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != nullptr && node.outputs[i]->is_used())
      node.outputs[i]->constant = make_constant(outputs.operands[i].tensor);
  }
  graph.remove(node);
}

}  // namespace

void remove_dead_nodes(Graph& graph, const Registry& /*registry*/) {
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) graph.remove_if_dead(*next++);
}

void fold_constants(Graph& graph, const Registry& registry) {
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    pass_constants_inward(graph, node);
    fold_if_constant(graph, node, registry.at(node));
  }
}

}  // namespace loadstone::passes
