#include "runtime/device/graph_as_written.h"

#include <unordered_set>

#include "optimize/channel_counts.h"
#include "optimize/hints.h"
#include "optimize/types.h"
#include "optimize/upgrade.h"

namespace loadstone {
namespace {

// A faulty one is left for check_and_upgrade to report.
void lower_constant_nodes(Graph& graph, const Registry& registry) {
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    for (const Subgraph& subgraph : node.subgraphs) lower_constant_nodes(*subgraph.graph, registry);
    if (node.is("Constant") && node.inputs.empty() && node.outputs.size() == 1 && node.outputs[0] != nullptr &&
        node.attributes.entries().size() == 1)
      registry.at(node).lower(graph, node);
  }
}

Hint hint_of_declaration(const ValueType* declared) {
  if (declared == nullptr || declared->kind != ValueType::Kind::Tensor) return {};
  Hint hint = {declared->element};
  if (!declared->shape) return hint;
  hint.shape.emplace();
  for (const Dimension& axis : *declared->shape) hint.shape->push_back(axis.size);
  return hint;
}

// Calls `visit` for each input, capture and node output of the graph and its subgraphs.
void for_each_variable(Graph& graph, FunctionRef<void(Variable&)> visit) {
  for (const Port& input : graph.inputs) visit(*input.variable);
  for (Variable* capture : graph.captures) visit(*capture);
  for (const Node& node : graph.nodes) {
    for (Variable* output : node.outputs) {
      if (output != nullptr) visit(*output);
    }
    for (const Subgraph& subgraph : node.subgraphs) for_each_variable(*subgraph.graph, visit);
  }
}

}  // namespace

GraphAsWritten::GraphAsWritten(Graph& graph, const Registry& registry, const Threads& threads) : registry_(registry) {
  lower_constant_nodes(graph, registry);
  copy_ = graph.clone(copies_);
  declare_unknown_operators(*copy_);
  try {
    check_and_upgrade(*copy_, registry_);
  } catch (const Error& error) {
    // A provider may take the node at fault. If none does, the real upgrade reports it.
    if (error.code() == ErrorCode::Fail) throw;
    return;
  }
  is_upgraded_ = true;
  infer_hints(*copy_, registry_, threads);
  complete_types(*copy_, registry_);
  give_hints(graph);
}

// To inference, such a node is like a partition: its outputs have their hints already.
void GraphAsWritten::declare_unknown_operators(Graph& copy) {
  for (const Node& node : copy.nodes) {
    for (const Subgraph& subgraph : node.subgraphs) declare_unknown_operators(*subgraph.graph);
    if (registry_.find(node) == nullptr) {
      OperatorDefinition& definition = registry_.declare(node.domain, node.op_type);
      definition.since(0).inputs(0, CountRange::kMany).outputs(0, CountRange::kMany).optional_inputs();
      definition.create_dynamic = [](const Node&) { return nullptr; };
      definition.is_custom = definition.is_partition = true;
    }
    if (!registry_.at(node).is_partition) continue;
    for (Variable* output : node.outputs) {
      if (output != nullptr) output->hint = hint_of_declaration(output->declared.get());
    }
  }
}

const Variable* GraphAsWritten::upgraded(const Variable* variable) const {
  const auto found = copies_.find(variable);
  const Variable* copy = found != copies_.end() ? found->second : nullptr;
  while (copy != nullptr && copy->replacement != nullptr && !copy->is_used()) copy = copy->replacement;
  return copy;
}

void GraphAsWritten::give_hints(Graph& graph) const {
  const ChannelCounts channels(*copy_, registry_);
  for_each_variable(graph, [&](Variable& variable) {
    const Variable& copy = *upgraded(&variable);
    variable.hint = copy.constant ? Hint{copy.type(), copy.constant->shape(), true} : copy.hint;
    variable.hint.channels = channels.of(&copy);
  });
}

bool GraphAsWritten::would_claim(const Provider& provider, const Node& node) const {
  if (!is_upgraded_) return false;
  std::unordered_set<const Variable*> seen;
  for (const Variable* read : node.reads()) seen.insert(upgraded(read));
  std::vector<const Variable*> waiting;
  for (const Variable* output : node.outputs) waiting.push_back(upgraded(output));
  bool has_claim = false;
  while (!waiting.empty()) {
    const Variable* variable = waiting.back();
    waiting.pop_back();
    if (variable == nullptr || variable->producer == nullptr || !seen.insert(variable).second) continue;
    const Node& maker = *variable->producer;
    const OperatorDefinition& definition = registry_.at(maker);
    if (definition.is_custom) return false;
    if (definition.is_shape_query) continue;
    // An expansion's arithmetic on constants is folded before the provider sees it.
    const auto is_constant = [](const Variable* read) { return read->constant != nullptr; };
    const std::vector<Variable*> reads = maker.reads();
    if (std::ranges::all_of(reads, is_constant) || (maker.is("CastLike") && is_constant(reads[0]))) continue;
    if (!provider.claim(maker, registry_).refusal.empty()) return false;
    has_claim = true;
    waiting.insert(waiting.end(), reads.begin(), reads.end());
  }
  return has_claim;
}

void GraphAsWritten::clear_hints(Graph& graph, const Registry& registry) {
  for_each_variable(graph, [&](Variable& variable) {
    const OperatorDefinition* maker = variable.producer != nullptr ? registry.find(*variable.producer) : nullptr;
    if (maker == nullptr || !maker->is_partition) variable.hint = {};
    variable.hint.sizes_are_fixed = false;
  });
}

}  // namespace loadstone
