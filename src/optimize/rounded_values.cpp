#include "optimize/rounded_values.h"

#include <ranges>
#include <unordered_map>

#include "base/strings.h"

namespace loadstone::passes {
namespace {

// How far back the rounding of a value reaches.
enum class Rounding : uint8_t { None, Copies, Steps };

bool is_scalar_addition(const Node* node) {
  return node != nullptr && (node->is("Add") || node->is("Sub")) &&
         std::ranges::any_of(node->inputs,
                             [](const Variable* input) { return input->constant && input->constant->size() == 1; });
}

bool has_jump(const Node& node) {
  const auto is_discrete = [](const Variable* output) {
    return output != nullptr && output->type() != ElementType::Undefined && !kFloats.has(output->type());
  };
  // Adding a large number and taking it away again is a way to round.
  const auto follows_addition = [](const Variable* input) { return is_scalar_addition(input->producer); };
  return matches(node.op_type, "Ceil|Floor|Hardmax|Mod|Round|Shrink|Sign|ThresholdedRelu") ||
         std::ranges::any_of(node.outputs, is_discrete) ||
         (is_scalar_addition(&node) && std::ranges::any_of(node.inputs, follows_addition));
}

// Whether its outputs may hold its inputs' elements as they are. An operator that does no arithmetic widens no type.
bool copies_elements(const Node& node, const OperatorDefinition& definition) {
  return !definition.widened_types.has(ElementType::Float16) ||
         matches(node.op_type,
                 "Abs|Clip|GlobalMaxPool|LeakyRelu|Max|MaxPool|Min|Neg|PRelu|Pad|ReduceMax|ReduceMin|Relu|Resize");
}

// What the node asks of its inputs, given the most that is asked of its outputs.
Rounding rounding_of_inputs(const Node& node, const OperatorDefinition& definition, Rounding of_outputs) {
  if (definition.is_shape_query || node.is("Widen", kFusedDomain)) return Rounding::None;
  if (has_jump(node) || (definition.is_elementwise && of_outputs == Rounding::Steps)) return Rounding::Steps;
  if (!can_run_in_float32(node, definition)) return Rounding::Copies;
  return copies_elements(node, definition) ? of_outputs : Rounding::None;
}

}  // namespace

bool can_run_in_float32(const Node& node, const OperatorDefinition& definition) {
  if (!definition.create || !definition.type_source || definition.is_cache_input(*definition.type_source)) return false;
  const auto is_unknown = [](const Variable* output) {
    return output != nullptr && output->type() == ElementType::Undefined;
  };
  if (!kHalves.has(node.inputs[*definition.type_source]->type()) || std::ranges::any_of(node.outputs, is_unknown))
    return false;
  // Statistics that an attribute makes 16-bit would stay so.
  return node.outputs.size() == 1 || !kHalves.has(node.attributes.element_type("stash_type", ElementType::Float32));
}

std::unordered_set<const Variable*> values_to_round(const Graph& graph, const Registry& registry) {
  std::unordered_map<const Variable*, Rounding> roundings;
  const auto is_half = [](const Variable* value) { return value != nullptr && kHalves.has(value->type()); };
  const auto ask = [&](const Variable* value, Rounding rounding) {
    if (is_half(value) && rounding > Rounding::None) roundings[value] = std::max(roundings[value], rounding);
  };
  for (const Port& output : graph.outputs) ask(output.variable, Rounding::Copies);
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.inputs, is_half) && std::ranges::none_of(node.captures, is_half)) continue;
    Rounding of_outputs = Rounding::None;
    for (const Variable* output : node.outputs) {
      if (const auto found = roundings.find(output); found != roundings.end())
        of_outputs = std::max(of_outputs, found->second);
    }
    const Rounding of_inputs = rounding_of_inputs(node, registry.at(node), of_outputs);
    for (const Variable* input : node.reads()) ask(input, of_inputs);
    for (const CachePorts& cache : registry.at(node).caches) ask(node.input(cache.input), Rounding::Copies);
  }
  std::unordered_set<const Variable*> values;
  for (const auto& [value, rounding] : roundings) {
    // Where only a copy is read, rounding that is enough.
    const Node* reader = value->readers.size() == 1 && value->output_uses == 0 ? value->readers[0] : nullptr;
    if (rounding == Rounding::Steps || reader == nullptr || !can_run_in_float32(*reader, registry.at(*reader)))
      values.insert(value);
  }
  return values;
}

}  // namespace loadstone::passes
