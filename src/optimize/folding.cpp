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

bool has_constant_inputs(const Node& node) {
  return std::ranges::all_of(node.inputs, [](const Variable* input) { return input == nullptr || input->constant; });
}

// `growth` is how many times larger than the inputs an output may be.
void fold_node(Graph& graph, Node& node, const OperatorDefinition& definition, size_t growth) {
  if (!definition.create || definition.is_random) return;

  size_t allowance = kMostGrowth;
  for (const Variable* input : node.reads()) allowance += growth * input->constant->byte_size();
  const std::vector<Tensor> results = evaluate(node, definition, allowance);
  if (results.empty()) return;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != nullptr && node.outputs[i]->is_used()) node.outputs[i]->constant = make_constant(results[i]);
  }
  graph.remove(node);
}

}  // namespace

RewriteCounts remove_dead_nodes(Graph& graph, const Registry& /*registry*/) {
  const int64_t before = std::ssize(graph.nodes);
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) graph.remove_if_dead(*next++);
  return {{"remove", before - std::ssize(graph.nodes)}};
}

RewriteCounts fold_constants(Graph& graph, const Registry& registry) {
  const int64_t before = std::ssize(graph.nodes);
  int64_t passed_inward = 0;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    passed_inward += std::ssize(node.captures);
    pass_constants_inward(graph, node);
    passed_inward -= std::ssize(node.captures);
    if (!has_constant_inputs(node)) continue;
    // Quantized weights are left for the integer kernels. Twice the size allows for float16 ones that are cast.
    const bool is_quantized = node.is("DequantizeLinear") && bits_of(node.inputs[0]->type()) <= 8;
    if (!is_quantized) fold_node(graph, node, registry.at(node), 2);
  }
  return {{"fold", before - std::ssize(graph.nodes)}, {"into-subgraphs", passed_inward}};
}

// Bytes become floats. Large weights of fewer bits stay as they are, and are decoded in each run.
RewriteCounts fold_dequantized_weights(Graph& graph, const Registry& registry) {
  const int64_t before = std::ssize(graph.nodes);
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    if (has_constant_inputs(node)) fold_node(graph, node, registry.at(node), node.is("DequantizeLinear") ? 4 : 2);
  }
  return {{"dequantize", before - std::ssize(graph.nodes)}};
}

}  // namespace loadstone::passes
