// Work that need not be done in a run: what nothing reads, and what depends only on constants.
#include <unordered_set>

#include "base/limits.h"
#include "ops/evaluate.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

// Folding may not grow the model by more than this for one node. A larger ConstantOfShape or Expand is cheap to
// run, and need not stay in memory.
constexpr size_t kMostGrowth = size_t{1} << 20;
constexpr size_t kDequantizedGrowth = sizeof(float);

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

// What leaves memory with the node.
size_t bytes_read_only_by(const Node& node) {
  std::unordered_set<const Variable*> counted;
  size_t bytes = 0;
  for (const Variable* input : node.reads()) {
    if (!counted.insert(input).second || input->output_uses > 0 || input->constant.use_count() > 1) continue;
    if (std::ranges::all_of(input->readers, [&](const Node* reader) { return reader == &node; }))
      bytes += input->constant->byte_size();
  }
  return bytes;
}

// A model may store a weight in 16 bits and cast it. The kernels then read it as it is stored.
bool widens_weight(const Node& node) {
  return node.is("Cast") && kHalves.has(node.inputs[0]->type()) &&
         node.attributes.element_type("to") == ElementType::Float32;
}

// `growth` is how many times larger than the inputs the outputs may be.
void fold_node(Graph& graph, Node& node, const OperatorDefinition& definition, size_t growth, const Threads& threads,
               size_t& room) {
  threads.throw_if_cancelled();
  // It could double a string with each node, at no cost in `room`.
  if (!definition.create || definition.is_random || node.is("StringConcat")) return;

  size_t allowance = kMostGrowth;
  for (const Variable* input : node.reads()) allowance += growth * input->constant->byte_size();
  const size_t freed = bytes_read_only_by(node);
  if (widens_weight(node) && 2 * node.inputs[0]->constant->byte_size() <= room + freed) {
    room = room + freed - 2 * node.inputs[0]->constant->byte_size();
    if (node.outputs[0]->is_used()) node.outputs[0]->constant = Constant::widened(node.inputs[0]->constant);
    graph.remove(node);
    return;
  }
  const std::vector<Tensor> results = evaluate(node, definition, std::min(allowance, room + freed), threads);
  if (results.empty()) return;
  room += freed;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == nullptr || !node.outputs[i]->is_used()) continue;
    node.outputs[i]->constant = make_constant(results[i]);
    room -= results[i].byte_size();
  }
  graph.remove(node);
}

}  // namespace

RewriteCounts remove_dead_nodes(Graph& graph, const Registry& /*registry*/) {
  const int64_t before = std::ssize(graph.nodes);
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) graph.remove_if_dead(*next++);
  return {{"remove", before - std::ssize(graph.nodes)}};
}

size_t room_for_folding(const Graph& graph) {
  std::unordered_set<const Constant*> weights;
  for_each_node(graph, [&](const Node& node) {
    for (const Variable* read : node.reads()) weights.insert(read->constant.get());
  });
  weights.erase(nullptr);
  uint64_t room = limits::kFoldingGrowthBytes;
  for (const Constant* weight : weights) room += uint64_t{kDequantizedGrowth} * weight->byte_size();
  return static_cast<size_t>(std::min<uint64_t>(room, SIZE_MAX / 2));
}

RewriteCounts fold_constants(Graph& graph, const Registry& registry, const Threads& threads, size_t& room) {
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
    if (!is_quantized) fold_node(graph, node, registry.at(node), 2, threads, room);
  }
  return {{"fold", before - std::ssize(graph.nodes)}, {"into-subgraphs", passed_inward}};
}

// Bytes become floats. Large weights of fewer bits stay as they are, and are decoded in each run.
RewriteCounts fold_dequantized_weights(Graph& graph, const Registry& registry, const Threads& threads, size_t& room) {
  const int64_t before = std::ssize(graph.nodes);
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    if (has_constant_inputs(node))
      fold_node(graph, node, registry.at(node), node.is("DequantizeLinear") ? kDequantizedGrowth : 2, threads, room);
  }
  return {{"dequantize", before - std::ssize(graph.nodes)}};
}

}  // namespace loadstone::passes
