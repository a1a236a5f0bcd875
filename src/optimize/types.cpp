#include "optimize/types.h"

#include <unordered_map>

#include "base/strings.h"
#include "ops/evaluate.h"

namespace loadstone {
namespace {

// Operators that cannot be prepared on single elements, by the type that their first output has.
constexpr std::string_view kLikeFirstInput =
    "Compress|ConcatFromSequence|DFT|Einsum|GridSample|GRU|LSTM|RNN|ScatterND|Split|STFT|TopK|Unique|SequenceAt";
constexpr std::string_view kOfIndices = "NonMaxSuppression|NonZero";
constexpr std::string_view kSequencesLikeFirstInput = "SequenceConstruct|SequenceErase|SequenceInsert|SplitToSequence";

class TypeCompletion {
 public:
  explicit TypeCompletion(const Registry& registry) : registry_(registry) {}

  void visit(Graph& graph) {
    for (Node& node : graph.nodes) {
      visit_subgraphs(node);
      const OperatorDefinition& definition = registry_.at(node);
      if (node.outputs.empty() || definition.is_custom) continue;
      if (definition.type_source) learn(node.outputs[0], node.inputs[*definition.type_source]->type());
      if (node.domain.empty()) apply_rules(node);
      const bool lacks_type = std::ranges::any_of(node.outputs, is_untyped);
      if (definition.create && lacks_type && std::ranges::none_of(node.inputs, is_untyped)) probe(node, definition);
    }
  }

 private:
  static bool is_untyped(const Variable* variable) {
    return variable != nullptr && variable->type() == ElementType::Undefined;
  }

  static void learn(Variable* variable, ElementType type) {
    if (is_untyped(variable)) variable->hint.type = type;
  }

  // Of a tensor, or of a sequence's tensors.
  ElementType element_of(const Variable* variable) const {
    const auto found = sequence_elements_.find(variable);
    return found != sequence_elements_.end() ? found->second : variable->type();
  }

  void apply_rules(const Node& node) {
    if (matches(node.op_type, kOfIndices)) learn(node.outputs[0], ElementType::Int64);
    if (matches(node.op_type, kLikeFirstInput)) learn(node.outputs[0], element_of(node.inputs[0]));
    if (matches(node.op_type, kSequencesLikeFirstInput))
      sequence_elements_[node.outputs[0]] = element_of(node.inputs[0]);
    if (!node.is("Split")) return;
    for (Variable* output : node.outputs) learn(output, node.inputs[0]->type());
  }

  // What a loop carries keeps its type from turn to turn.
  void visit_subgraphs(const Node& node) {
    const bool is_loop = node.is("Loop");
    const bool iterates = is_loop || (node.is("Scan") && node.opset >= 9);
    auto outer = node.captures.begin();
    for (const Subgraph& subgraph : node.subgraphs) {
      Graph& body = *subgraph.graph;
      for (Variable* inner : body.captures) learn(inner, (*outer++)->type());
      for (size_t i = is_loop ? 2 : 0; iterates && i < std::min(node.inputs.size(), body.inputs.size()); ++i) {
        if (node.inputs[i] != nullptr) learn(body.inputs[i].variable, node.inputs[i]->type());
      }
      visit(body);
    }
    if (!iterates && !node.is("If")) return;
    const auto result_of = [&](const Subgraph& subgraph, size_t index) {
      const std::vector<Port>& results = subgraph.graph->outputs;
      return index < results.size() ? results[index].variable->type() : ElementType::Undefined;
    };
    for (size_t i = 0; i < node.outputs.size() && !node.subgraphs.empty(); ++i) {
      const size_t index = is_loop ? i + 1 : i;
      const ElementType type = result_of(node.subgraphs.front(), index);
      if (type == result_of(node.subgraphs.back(), index)) learn(node.outputs[i], type);
    }
  }

  // Types do not depend on shapes, so any that the operator accepts will do.
  static void probe(const Node& node, const OperatorDefinition& definition) {
    for (const int64_t rank : {1, 2, 0, 3, 4}) {
      try {
        std::vector<Operand> operands(node.inputs.size());
        std::vector<const Operand*> inputs(node.inputs.size());
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (node.inputs[i] == nullptr) continue;
          operands[i].tensor = stand_in(*node.inputs[i], rank, definition.plans_with_elements_of(i));
          inputs[i] = &operands[i];
        }
        LooseOutputs outputs(node);
        Planning plan({inputs, outputs.pointers}, 1);
        definition.create(node)->prepare(plan);
        for (size_t i = 0; i < node.outputs.size(); ++i) learn(node.outputs[i], outputs.operands[i].tensor.type());
        return;
      } catch (const Error&) {
        continue;  // Another rank may suit it.
      }
    }
  }

  static Tensor stand_in(const Variable& input, int64_t rank, bool needs_elements) {
    const Shape shape = Shape::filled(input.rank() >= 0 ? input.rank() : rank, 1);
    if (!needs_elements) return {input.type(), shape, {}};
    return input.constant ? input.constant->tensor() : Tensor::of<int64_t>(shape, {1}).cast(input.type());
  }

  const Registry& registry_;
  std::unordered_map<const Variable*, ElementType> sequence_elements_;
};

}  // namespace

void complete_types(Graph& graph, const Registry& registry) { TypeCompletion(registry).visit(graph); }

}  // namespace loadstone
