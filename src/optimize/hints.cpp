#include "optimize/hints.h"

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "ops/evaluate.h"

namespace loadstone {
namespace {

// 1 broadcasts with anything, 32 is a short text, and 256 is an image that survives any usual downsampling.
constexpr std::array<int64_t, 3> kStandInSizes = {1, 32, 256};

// Tensors up to this size are computed, since shapes are made from them.
constexpr int64_t kMostEvaluated = 64;

// A variable's type and shape under each stand-in size, with its elements where they are known.
using Outcomes = std::array<std::optional<Operand>, kStandInSizes.size()>;

bool has_elements(const Operand* operand) { return operand == nullptr || operand->tensor.storage().buffer != nullptr; }

// What is known of output 0 even where no stand-in size reaches.
ElementType declared_type(const Node& node, const OperatorDefinition& definition) {
  if (definition.type_source) return node.inputs[*definition.type_source]->type();
  if (node.is("CastLike")) return node.inputs[1]->type();
  return node.is("Cast") ? node.attributes.element_type("to") : ElementType::Undefined;
}

class HintInference {
 public:
  HintInference(const Registry& registry, const Threads& threads) : registry_(registry), threads_(threads) {}

  // The session holds each run's inputs to these declarations.
  void declare_input(const Port& input) {
    const ValueType& type = input.info.type;
    if (type.kind != ValueType::Kind::Tensor || type.element == ElementType::Undefined) return;
    input.variable->hint.type = type.element;
    if (!type.shape) return;
    for (size_t probe = 0; probe < kStandInSizes.size(); ++probe) {
      Shape shape;
      for (const Dimension& dimension : *type.shape) {
        shape.push_back(dimension.is_fixed() ? dimension.size : kStandInSizes[probe]);
        if (!dimension.is_fixed()) varying_shapes_.insert(input.variable);
      }
      try {
        outcomes_[input.variable][probe] = Operand{Tensor(type.element, shape, {})};
      } catch (const Error&) {
        break;  // Too many elements to count.
      }
    }
    conclude(input.variable);
  }

  void visit(Graph& graph) {
    for (Node& node : graph.nodes) {
      threads_.throw_if_cancelled();
      auto outer = node.captures.begin();
      for (const Subgraph& subgraph : node.subgraphs) {
        for (Variable* inner : subgraph.graph->captures) {
          inner->hint.type = (*outer)->type();
          outcomes_[inner] = outcomes_of(*outer);
          if (varying_shapes_.contains(*outer)) varying_shapes_.insert(inner);
          if (varying_elements_.contains(*outer++)) varying_elements_.insert(inner);
          conclude(inner);
        }
        for (Port input : subgraph.graph->inputs) {
          if (!registry_.at(node).checks_subgraph_inputs) break;
          if (input.info.type.shape) std::ranges::fill(*input.info.type.shape, Dimension{});
          declare_input(input);
        }
        visit(*subgraph.graph);
      }
      const OperatorDefinition& definition = registry_.at(node);
      if (definition.is_partition) {
        for (Variable* output : node.outputs) start_from_hint(output);
        continue;
      }
      if (!node.outputs.empty() && node.outputs[0] != nullptr)
        node.outputs[0]->hint.type = declared_type(node, definition);
      if (!definition.create || !trace_free_axes(node, definition)) continue;
      const std::unique_ptr<Operator> op = definition.create(node);
      for (size_t probe = 0; probe < kStandInSizes.size(); ++probe) try_node(node, definition, *op, probe);
      guess_if_unknown(node, definition, *op);
      for (Variable* output : node.outputs) {
        if (output != nullptr) conclude(output);
      }
      for (const Variable* input : node.inputs) {
        // Dropping what no later node needs keeps the rest in cache.
        if (input != nullptr && ++reads_[input] == input->readers.size()) outcomes_.erase(input);
      }
    }
  }

 private:
  // A partition holds its outputs to their hints' types and ranks in each run, so those are certain.
  void start_from_hint(Variable* variable) {
    if (variable == nullptr || variable->type() == ElementType::Undefined || !variable->hint.shape) return;
    varying_shapes_.insert(variable);
    varying_elements_.insert(variable);
    for (size_t probe = 0; probe < kStandInSizes.size(); ++probe) {
      Shape shape = *variable->hint.shape;
      for (int64_t& size : shape) size = size >= 0 ? size : kStandInSizes[probe];
      try {
        outcomes_[variable][probe] = Operand{Tensor(variable->type(), shape, {})};
      } catch (const Error&) {
        break;  // Too many elements to count.
      }
    }
    conclude(variable);
  }

  const Outcomes& outcomes_of(Variable* variable) {
    Outcomes& outcomes = outcomes_[variable];
    if (Constant* constant = variable->constant.get(); constant != nullptr && !outcomes[0]) {
      outcomes.fill(Operand{constant->size() <= kMostEvaluated ? constant->tensor()
                                                               : Tensor(constant->type(), constant->shape(), {})});
    }
    return outcomes;
  }

  // Notes which outputs may depend on the sizes of free axes. Returns false if even their rank may, as when the
  // length of a shape or of a list of axes does. A few samples could not show that.
  bool trace_free_axes(const Node& node, const OperatorDefinition& definition) {
    bool shape_varies = false;
    bool elements_vary = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool sized = varying_shapes_.contains(node.inputs[i]);
      const bool filled = varying_elements_.contains(node.inputs[i]) && !definition.is_shape_query;
      if (sized && definition.plans_with_elements_of(i)) return false;
      shape_varies =
          shape_varies || (sized && !definition.is_shape_query) || (filled && definition.plans_with_elements_of(i));
      elements_vary = elements_vary || sized || filled;
    }
    for (const Variable* output : node.outputs) {
      if (output != nullptr && shape_varies) varying_shapes_.insert(output);
      if (output != nullptr && elements_vary) varying_elements_.insert(output);
    }
    return true;
  }

  void try_node(const Node& node, const OperatorDefinition& definition, const Operator& op, size_t probe) {
    std::vector<const Operand*> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == nullptr) continue;
      const std::optional<Operand>& outcome = outcomes_of(node.inputs[i])[probe];
      if (!outcome || (definition.plans_with_elements_of(i) && !has_elements(&*outcome))) return;
      inputs[i] = &*outcome;
    }
    LooseOutputs outputs(node);
    try {
      Planning plan({inputs, outputs.pointers}, 1);
      op.prepare(plan);
      if (plan.rank_depends_on_sizes() && varying_shapes_.contains(node.outputs[0])) return;
      if (plan.rank_deciding_input() && !has_one_last_size(node.inputs[*plan.rank_deciding_input()])) return;
      const bool small = std::ranges::all_of(outputs.operands, [](const Operand& output) {
        return output.tensor.size() <= kMostEvaluated && output.tensor.type() != ElementType::String;
      });
      if (small && !definition.is_random && (definition.is_shape_query || std::ranges::all_of(inputs, has_elements)))
        run_now(op, definition, plan, threads_);
    } catch (const Error&) {
      return;  // The stand-in sizes do not suit this model. Real ones may.
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != nullptr) outcomes_[node.outputs[i]][probe] = std::move(outputs.operands[i]);
    }
  }

  // The outputs for inputs of one element each, which suit most operators whatever the real sizes are. Empty if not.
  std::vector<Operand> prepare_on_single_elements(const Node& node, const OperatorDefinition& definition,
                                                  const Operator& op) {
    std::vector<Operand> operands(node.inputs.size());
    std::vector<const Operand*> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == nullptr) continue;
      const Operand* known = any_outcome_of(node.inputs[i]);
      if (known == nullptr) return {};
      inputs[i] = &operands[i];
      const Tensor& tensor = known->tensor;
      if (!definition.plans_with_elements_of(i)) {
        operands[i].tensor = Tensor(tensor.type(), Shape::filled(tensor.rank(), 1), {});
      } else if (has_elements(known) && !node.is("Reshape")) {
        operands[i] = *known;
      } else if (tensor.size() <= kMostEvaluated && definition.axes_input != i && !node.is("Squeeze")) {
        // Only the number of these decides a rank, unless they are axes.
        operands[i].tensor = Tensor(ElementType::Int64, tensor.shape());
        std::ranges::fill(operands[i].tensor.elements<int64_t>(), 1);
        operands[i].tensor = operands[i].tensor.cast(tensor.type());
      } else {
        return {};
      }
    }
    LooseOutputs outputs(node);
    Planning plan({inputs, outputs.pointers}, 1);
    op.prepare(plan);
    return plan.rank_depends_on_sizes() || plan.rank_deciding_input() ? std::vector<Operand>() : outputs.operands;
  }

  // A window may not fit one element, but keeps its image's type and rank, which a convolution's filters have too.
  const Operand* like_output_of_window(const Node& node, const OperatorDefinition& definition) {
    if (definition.channels_last_form.empty() || !definition.type_source || node.outputs.size() != 1) return nullptr;
    if (const Operand* image = any_outcome_of(node.inputs[0])) return image;
    const bool convolves = node.is("Conv") || node.is("ConvTranspose");
    return convolves && node.inputs[1]->type() == node.inputs[0]->type() ? any_outcome_of(node.inputs[1]) : nullptr;
  }

  // Where no stand-in size suits a node, or its shape depends on data, its outputs still have a certain type and rank.
  // They then get stand-in sizes of their own, so that inference goes on.
  void guess_if_unknown(const Node& node, const OperatorDefinition& definition, const Operator& op) {
    if (node.outputs.empty() || node.outputs[0] == nullptr || any_outcome_of(node.outputs[0]) != nullptr) return;
    try {
      const Operand* image = like_output_of_window(node, definition);
      const std::vector<Operand> outputs =
          image != nullptr ? std::vector{*image} : prepare_on_single_elements(node, definition, op);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (node.outputs[i] == nullptr) continue;
        varying_shapes_.insert(node.outputs[i]);
        varying_elements_.insert(node.outputs[i]);
        for (size_t probe = 0; probe < kStandInSizes.size(); ++probe) {
          Shape shape = Shape::filled(outputs[i].tensor.rank(), kStandInSizes[probe]);
          if (const Constant* filters = node.constant_input(1);
              node.is("Conv") && filters != nullptr && std::min(shape.rank(), filters->shape().rank()) > 1)
            shape[1] = filters->shape()[0];
          outcomes_[node.outputs[i]][probe] = Operand{Tensor(outputs[i].tensor.type(), shape, {})};
        }
      }
    } catch (const Error&) {
      return;  // Its rank stays unknown.
    }
  }

  bool has_one_last_size(const Variable* variable) const {
    return !varying_shapes_.contains(variable) || (variable->rank() > 0 && variable->hint.shape->back() >= 0);
  }

  const Operand* any_outcome_of(Variable* variable) {
    for (const std::optional<Operand>& outcome : outcomes_of(variable)) {
      if (outcome) return &*outcome;
    }
    return nullptr;
  }

  void conclude(Variable* variable) {
    std::vector<const Tensor*> seen;
    for (const std::optional<Operand>& outcome : outcomes_[variable]) {
      if (outcome) seen.push_back(&outcome->tensor);
    }
    if (seen.empty()) return;
    variable->hint = {seen[0]->type(), std::nullopt};
    // One outcome alone does not tell which sizes vary.
    Shape shape = seen.size() > 1 ? seen[0]->shape() : Shape::filled(seen[0]->rank(), -1);
    for (const Tensor* other : seen) {
      if (other->rank() != shape.rank()) return;
      for (int64_t axis = 0; axis < shape.rank(); ++axis) {
        if (other->shape()[axis] != shape[axis]) shape[axis] = -1;
      }
    }
    variable->hint.shape = shape;
    variable->hint.sizes_are_fixed = seen.size() > 1 && !varying_shapes_.contains(variable);
  }

  const Registry& registry_;
  const Threads& threads_;
  std::unordered_map<const Variable*, Outcomes> outcomes_;
  std::unordered_map<const Variable*, size_t> reads_;
  std::unordered_set<const Variable*> varying_shapes_;
  std::unordered_set<const Variable*> varying_elements_;
};

}  // namespace

void infer_hints(Graph& graph, const Registry& registry, const Threads& threads) {
  HintInference inference(registry, threads);
  for (const Port& input : graph.inputs) inference.declare_input(input);
  inference.visit(graph);
}

}  // namespace loadstone
