#include "optimize/upgrade.h"

#include <set>

#include "optimize/hints.h"
#include "optimize/types.h"

namespace loadstone {
namespace {

void check_count(std::vector<Variable*>& operands, CountRange range, uint32_t optional_bits, std::string_view role) {
  const bool variadic = range.most == CountRange::kMany;
  while (!variadic && !operands.empty() && operands.back() == nullptr) operands.pop_back();
  if (std::ssize(operands) < range.least || std::ssize(operands) > range.most) {
    fail_graph("it has {} {}s, but takes {}{}.", operands.size(), role, range.least,
               variadic                   ? " or more"
               : range.most > range.least ? message(" to {}", range.most)
                                          : "");
  }
  const int64_t required = variadic ? std::ssize(operands) : range.least;
  for (int64_t i = 0; i < required; ++i) {
    if (operands[i] == nullptr && (optional_bits >> std::min<int64_t>(i, 31) & 1) == 0)
      fail_graph("{} {} is left out, but is required.", role, i);
  }
}

[[noreturn]] void refuse_attribute(const Node& node, const OperatorDefinition& definition, const std::string& name) {
  std::vector<std::string> taken;
  std::string elsewhere;
  for (const AttributeName& listed : definition.attribute_names) {
    if (listed.is_in(node.opset)) taken.push_back(in_quotes(listed.name));
    if (listed.name != name) continue;
    elsewhere = node.opset < listed.first_opset ? message("from opset {} on", listed.first_opset)
                                                : message("before opset {}", listed.end_opset);
  }
  if (!elsewhere.empty()) {
    fail_graph(
        "{}: it has the attribute {}, which the operator takes only {}, but the model uses opset {}. "
        "Export it again for one opset.",
        node, in_quotes(name), elsewhere, node.opset);
  }
  fail_graph("{}: it has the unknown attribute {}. The operator takes {}. Correct the name, or remove the attribute.",
             node, in_quotes(name), taken.empty() ? "none" : join_words(taken));
}

// Only for the nodes of a file, since expansions and upgrades set attributes that files may not.
void check_attribute_names(Node& node, const OperatorDefinition& definition) {
  if (definition.is_custom || definition.unlisted_attributes == OtherAttributes::Kept) return;
  std::vector<std::string> names;
  for (const auto& [name, value] : node.attributes.entries()) names.push_back(name);
  for (const Subgraph& subgraph : node.subgraphs) names.push_back(subgraph.attribute);
  for (const std::string& name : names) {
    const auto listed = std::ranges::find(definition.attribute_names, name, &AttributeName::name);
    if (listed != definition.attribute_names.end() && listed->is_in(node.opset)) continue;
    // The standard leaves names that start with two underscores to tools, and consumed_inputs was a hint in opset 1.
    const bool is_idle = name.starts_with("__") || name == "consumed_inputs";
    if (!is_idle && definition.unlisted_attributes == OtherAttributes::Refused)
      refuse_attribute(node, definition, name);
    node.attributes.erase(name);
  }
}

void check_attribute_names(Graph& graph, const Registry& registry) {
  for (Node& node : graph.nodes) {
    check_attribute_names(node, registry.at(node));
    for (const Subgraph& subgraph : node.subgraphs) check_attribute_names(*subgraph.graph, registry);
  }
}

void upgrade_graph(Graph& graph, const Registry& registry);

void upgrade_node(Graph& graph, Node& node, const Registry& registry) {
  const OperatorDefinition& definition = registry.at(node);
  check_count(node.outputs, definition.output_counts,
              definition.output_counts.most == CountRange::kMany ? UINT32_MAX : 0, "output");
  for (const auto& upgrade : definition.upgrades) upgrade(graph, node);
  check_count(node.inputs, definition.input_counts, definition.optional_input_bits, "input");

  if (definition.lower) return definition.lower(graph, node);

  if (!node.subgraphs.empty() && !definition.create_dynamic) fail_graph("it has a graph attribute, but takes none.");
  for (const Subgraph& subgraph : node.subgraphs) upgrade_graph(*subgraph.graph, registry);

  // Making the operator checks the attributes.
  if (definition.create) definition.create(node);
  if (definition.create_dynamic && !definition.is_custom) definition.create_dynamic(node);
}

void upgrade_graph(Graph& graph, const Registry& registry) {
  // The nodes that take a lowered one's place come next.
  const Node* done = nullptr;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();
       next = done != nullptr ? std::next(done->position) : graph.nodes.begin()) {
    Node& node = *next;
    if (!registry.at(node).lower) done = &node;
    try {
      upgrade_node(graph, node, registry);
    } catch (const Error& error) {
      // Running out of memory is no fault of the graph.
      const ErrorCode code = error.code() == ErrorCode::Fail ? ErrorCode::Fail : ErrorCode::InvalidGraph;
      throw Error(code, error.what()).within(to_string(node));
    }
  }
}

// A Loop or Scan that never runs makes its empty results from the types that its body declares, so those that the file
// leaves out are inferred.
void declare_scan_outputs(Graph& graph, const Registry& registry) {
  std::vector<Port*> vague;
  for_each_node(graph, [&](const Node& node) {
    if (!node.is("Loop") && !node.is("Scan")) return;
    Graph& body = *node.subgraphs[node.subgraph_index("body")].graph;
    const int64_t carried = std::ssize(body.inputs) - node.attributes.integer("num_scan_inputs", 1);
    for (auto port = body.outputs.begin() + carried; port != body.outputs.end(); ++port) {
      if (port->info.type.element == ElementType::Undefined || !port->info.type.shape) vague.push_back(&*port);
    }
  });
  if (vague.empty()) return;
  infer_hints(graph, registry, Threads());
  complete_types(graph, registry);
  for (Port* port : vague) {
    ValueType& type = port->info.type;
    const Variable& value = *port->variable;
    if (type.element == ElementType::Undefined) type.element = value.type();
    if (type.shape || value.rank() < 0) continue;
    type.shape.emplace(static_cast<size_t>(value.rank()));
    for (int64_t axis = 0; axis < value.rank() && value.hint.shape && value.hint.sizes_are_fixed; ++axis)
      (*type.shape)[axis].size = (*value.hint.shape)[axis];
  }
}

}  // namespace

std::vector<std::string> missing_operators(const Graph& graph, const Registry& registry) {
  std::set<std::string> missing;
  for_each_node(graph, [&](const Node& node) {
    const OperatorDefinition* definition = registry.find(node);
    if (definition != nullptr && node.domain == kFusedDomain && !definition->is_partition) definition = nullptr;
    const std::string name = printable(qualified_name(node.domain, node.op_type));
    if (definition == nullptr) {
      missing.insert(name);
    } else if (node.opset < definition->first_opset) {
      missing.insert(message("{} (at opset {}; it needs {} or later)", name, node.opset, definition->first_opset));
    }
  });
  return {missing.begin(), missing.end()};
}

void check_and_upgrade(Graph& graph, const Registry& registry) {
  for_each_node(graph, [](const Node& node) {
    if (!node.domain.empty() || node.opset <= kNewestOpset) return;
    fail(ErrorCode::NotImplemented,
         "the model uses opset {}, but this Loadstone knows opsets up to {}. Export it for an older one.", node.opset,
         kNewestOpset);
  });
  if (const std::vector<std::string> missing = missing_operators(graph, registry); !missing.empty()) {
    fail(ErrorCode::NotImplemented,
         "the model uses {} that Loadstone does not have: {}. Export it without {}, or run it on another engine.",
         missing.size() == 1 ? "an operator" : "operators", join_words(missing),
         missing.size() == 1 ? "that one" : "these");
  }
  check_attribute_names(graph, registry);
  upgrade_graph(graph, registry);
  declare_scan_outputs(graph, registry);
}

}  // namespace loadstone
