// Computes float16 and bfloat16 graphs in float32, which the kernels and the fusions need.
//
// As in the layout pass, a converted node makes a float32 twin of each output, and a Cast makes the original from the
// twin. Later nodes read the twin if they can, and the Casts that nothing reads are removed. So a value keeps its
// float32 digits, unless rounded_values.h picks it. Then every reader gets the rounded one.
//
// Weights and caches stay 16 bits in memory. A weight's twin is a Constant::widened, and a cache gets no twin.
#include <unordered_map>

#include "optimize/matcher.h"
#include "optimize/passes.h"
#include "optimize/rounded_values.h"

namespace loadstone::passes {
namespace {

class HalfPrecisionPass {
 public:
  HalfPrecisionPass(Graph& graph, const Registry& registry)
      : graph_(graph), registry_(registry), rounded_(values_to_round(graph, registry)) {}

  RewriteCounts run() {
    for (auto next = graph_.nodes.begin(); next != graph_.nodes.end();) {
      Node& node = *next++;
      const OperatorDefinition& definition = registry_.at(node);
      const bool only_reads = definition.is_shape_query || node.is("Widen", kFusedDomain);
      if (only_reads && is_made_from_twin(node.inputs[0])) graph_.set_input(node, 0, twins_[node.inputs[0]].variable);
      if (gains_from_twins(node, definition)) convert(node, node.inputs[*definition.type_source]->type());
    }
    for (Variable* original : converted_) {
      if (original->producer != nullptr) graph_.remove_if_dead(*original->producer);
    }
    return {{"widen", std::ssize(converted_)}};
  }

 private:
  struct Twin {
    Variable* variable;
    bool comes_first;  // The original is made from it, rather than the other way round.
  };

  bool is_made_from_twin(const Variable* variable) { return twins_.contains(variable) && twins_[variable].comes_first; }

  // A node that only moves data is left alone until its data is float32 anyway, so that a table stays small.
  bool gains_from_twins(const Node& node, const OperatorDefinition& definition) {
    if (!can_run_in_float32(node, definition)) return false;
    return definition.widened_types.has(node.inputs[*definition.type_source]->type()) ||
           std::ranges::any_of(node.inputs, [&](const Variable* input) { return is_made_from_twin(input); });
  }

  Variable* new_twin(const Variable& original) {
    Variable* twin = graph_.add_variable(original.name);
    twin->hint = {kHalves.has(original.type()) ? ElementType::Float32 : original.type(), original.hint.shape};
    if (kHalves.has(original.type())) twin->hint.narrow_type = original.type();
    return twin;
  }

  Variable* twin_of(Variable* input, const Node& reader) {
    if (input == nullptr || (input->type() != ElementType::Undefined && !kHalves.has(input->type()))) return input;
    if (twins_.contains(input)) return twins_[input].variable;
    Variable* twin = new_twin(*input);
    twins_[input] = {twin, false};
    if (input->constant) {
      twin->constant = Constant::widened(input->constant);
    } else {
      Node widen = make_node("Widen", {input});
      widen.domain = kFusedDomain;
      inherit_name(widen, reader);
      widen.outputs = {twin};
      graph_.insert(std::move(widen), &reader);
    }
    return twin;
  }

  void convert(Node& node, ElementType type) {
    Node converted = copy_of(node);
    const OperatorDefinition& definition = registry_.at(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!definition.is_cache_input(i)) converted.inputs[i] = twin_of(node.inputs[i], node);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Variable* output = node.outputs[i];
      const std::optional<size_t> past = definition.cache_input_of(i);
      const bool is_cache = past && node.input(*past) != nullptr;
      converted.outputs.push_back(output != nullptr && kHalves.has(output->type()) && !is_cache ? new_twin(*output)
                                                                                                : output);
    }
    const Node& inserted = graph_.insert(std::move(converted), &node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (inserted.outputs[i] == node.outputs[i]) continue;
      if (!rounded_.contains(node.outputs[i])) twins_[node.outputs[i]] = {inserted.outputs[i], true};
      converted_.push_back(node.outputs[i]);
      Node narrow = make_node("Cast", {inserted.outputs[i]},
                              {{"to", static_cast<int64_t>(i == 0 ? type : node.outputs[i]->type())}});
      inherit_name(narrow, node);
      narrow.outputs = {node.outputs[i]};
      graph_.insert(std::move(narrow), &node);
    }
    graph_.remove(node);
  }

  Graph& graph_;
  const Registry& registry_;
  std::unordered_set<const Variable*> rounded_;
  std::unordered_map<const Variable*, Twin> twins_;
  std::vector<Variable*> converted_;
};

}  // namespace

RewriteCounts compute_halves_in_float32(Graph& graph, const Registry& registry) {
  return HalfPrecisionPass(graph, registry).run();
}

}  // namespace loadstone::passes
