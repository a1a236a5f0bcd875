#include "session/declared_shapes.h"

#include <unordered_map>
#include <unordered_set>

#include "base/format.h"
#include "base/strings.h"

namespace loadstone {
namespace {

bool contradicts(const Hint& hint, const ValueType& declared) {
  if (declared.kind != ValueType::Kind::Tensor) return false;
  if (hint.type != ElementType::Undefined && declared.element != ElementType::Undefined &&
      hint.type != declared.element)
    return true;
  if (!hint.shape || !declared.shape) return false;
  return !std::ranges::equal(*hint.shape, *declared.shape, [](int64_t size, const Dimension& axis) {
    return size < 0 || !axis.is_fixed() || size == axis.size;
  });
}

bool is_rewritten_by_rank(const Node& node) {
  constexpr std::string_view kOperators =
      "*Conv*|*Pool|Resize|*Norm*|*MatMul*|Gemm|*Attention|*Softmax|ReduceMean|ReduceMax|Transpose|Shape|Size";
  return matches(node.op_type, kOperators) ||
         std::ranges::any_of(node.subgraphs, [](const Subgraph& inner) { return rewrites_rely_on_rank(*inner.graph); });
}

}  // namespace

std::vector<ValueInfo> declared_values(const Graph& graph) {
  std::vector<ValueInfo> values;
  for (const Port& output : graph.outputs) values.push_back(output.info);
  for (const Node& node : graph.nodes) {
    for (const Variable* output : node.outputs) {
      if (output != nullptr && output->declared) values.push_back({output->name, *output->declared});
    }
  }
  return values;
}

void require_declared_shapes(const Graph& graph, std::span<const ValueInfo> declared) {
  std::unordered_map<std::string_view, const Variable*> made;
  for (const Node& node : graph.nodes) {
    for (const Variable* output : node.outputs) {
      if (output != nullptr) made[output->name] = output;
    }
  }
  for (const auto& [name, type] : declared) {
    const auto found = made.find(name);
    if (found == made.end() || !contradicts(found->second->hint, type)) continue;
    const Hint& hint = found->second->hint;
    fail(ErrorCode::Fail,
         "{} is declared as {}, but {} gives {}{}. Correct the model, or unset session.strict_shape_type_inference.",
         in_quotes(name), type, *found->second->producer, hint.type, hint.shape ? to_string(*hint.shape) : "");
  }
}

bool rewrites_rely_on_rank(const Graph& graph) { return std::ranges::any_of(graph.nodes, is_rewritten_by_rank); }

bool rewrites_rely_on_rank(const Variable& input) {
  std::vector<const Node*> waiting(input.readers.begin(), input.readers.end());
  std::unordered_set<const Node*> seen;
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (!seen.insert(node).second) continue;
    if (is_rewritten_by_rank(*node)) return true;
    for (const Variable* output : node->outputs) {
      if (output != nullptr) waiting.insert(waiting.end(), output->readers.begin(), output->readers.end());
    }
  }
  return false;
}

}  // namespace loadstone
