// Makes convolutions and pools channels-last, and keeps that layout through the nodes between them.
//
// A converted node makes a channels-last twin of each output, and a Transpose makes the original from the twin. Later
// nodes read the twin if they can. The Transposes that nothing reads are then removed, which is how they cancel.
// No value disappears, so this needs none of the matcher's checks.
#include <map>
#include <unordered_map>

#include "base/limits.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

// The same axes in a channels-last tensor. Empty if one is out of range.
std::optional<Shape> moved_axes(Shape axes, int64_t rank) {
  const Shape places = inverse_permutation(to_channels_last(rank));
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    axis = places[normalize_axis(axis, rank)];
  }
  return axes;
}

// Only reductions have "keepdims". On another node, it means nothing.
bool drops_axes(const Node& node) {
  return node.op_type.starts_with("Reduce") && !node.attributes.flag("keepdims", true);
}

class LayoutPass {
 public:
  LayoutPass(Graph& graph, const Registry& registry) : graph_(graph), registry_(registry) {}

  RewriteCounts run() {
    for (auto next = graph_.nodes.begin(); next != graph_.nodes.end();) {
      Node& node = *next++;
      if (!convert_image_node(node) && !convert_norm(node)) follow_inputs(node);
    }
    for (Variable* original : converted_) {
      if (original->producer != nullptr) graph_.remove_if_dead(*original->producer);
    }
    return counts_;
  }

 private:
  struct Twin {
    Variable* variable;
    bool comes_first;  // The original is made from it, rather than the other way round.
  };

  // 0 if the node is better left alone. A Resize is no faster channels-last, so it only follows its input.
  int64_t image_rank(const Node& node, std::string_view form) {
    if (form == "Resize") return is_made_from_twin(node.inputs[0]) ? twins_[node.inputs[0]].variable->rank() : 0;
    if (form.ends_with("Pool"))
      return node.outputs.size() == 1 ? node.attributes.integers("kernel_shape").rank() + 2 : 0;
    return (kFloat32 | kBytes).has(node.inputs[1]->type()) ? node.inputs[1]->rank() : 0;
  }

  bool is_made_from_twin(const Variable* variable) { return twins_.contains(variable) && twins_[variable].comes_first; }

  bool convert_image_node(Node& node) {
    const std::string_view form = registry_.at(node).channels_last_form;
    const int64_t rank = form.empty() || node.attributes.flag("channels_last", false) ? 0 : image_rank(node, form);
    if (rank < 3 || rank > limits::kRank || !may_have_rank(node.inputs[0], rank)) return false;
    Node image = copy_of(node);
    inherit_name(image, node);
    // A file's node must not bring the fused form's own attribute, which nothing has checked.
    if (node.domain != kFusedDomain) image.attributes.erase("activation");
    image.domain = kFusedDomain;
    image.op_type = form;
    image.attributes.set("channels_last", int64_t{1});
    ++counts_["image"];
    replace(node, std::move(image), 1, rank);
    return true;
  }

  // Inserts a node with new outputs of one type and rank, and returns those.
  std::vector<Variable*> insert_before(const Node& origin, Node node, const Hint& hint, size_t output_count = 1) {
    inherit_name(node, origin);
    while (node.outputs.size() < output_count)
      node.outputs.emplace_back(graph_.add_variable(origin.outputs[0]->name))->hint = hint;
    return graph_.insert(std::move(node), &origin).outputs;
  }

  // (x - mean) * factor + bias, with those three measured for each channel.
  bool convert_norm(Node& node) {
    const bool is_by_channel = node.is("InstanceNormalization");
    const auto is_float_vector = [](const Variable* input) {
      return input->constant && input->type() == ElementType::Float32 && input->rank() == 1;
    };
    if ((!is_by_channel && !node.is("GroupNormalization")) || !is_made_from_twin(node.inputs[0]) ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_float_vector) ||
        node.inputs[1]->constant->size() == 0)
      return false;
    Variable* image = twins_[node.inputs[0]].variable;
    const Hint hint = {ElementType::Float32, Shape::filled(image->rank(), -1)};
    Node measure = make_node(
        "NormFactors", {image, node.inputs[1], node.inputs[2]},
        {{"num_groups", is_by_channel ? node.inputs[1]->constant->size() : node.attributes.get<int64_t>("num_groups")},
         {"epsilon", node.attributes.real("epsilon", 1e-5F)}});
    measure.domain = kFusedDomain;
    measure.attributes.set("by_channel", int64_t{is_by_channel});
    const std::vector<Variable*> factors = insert_before(node, std::move(measure), hint, 3);
    Variable* centred = insert_before(node, make_node("Sub", {image, factors[0]}), hint)[0];
    Node last = make_node("Add", {insert_before(node, make_node("Mul", {centred, factors[1]}), hint)[0], factors[2]});
    inherit_name(last, node);
    ++counts_["norm"];
    replace(node, std::move(last), 0, image->rank());
    return true;
  }

  void follow_inputs(Node& node) {
    const OperatorDefinition& definition = registry_.at(node);
    const bool all_inputs_are_data = definition.is_elementwise || definition.input_counts.most == CountRange::kMany;
    const size_t data_count = std::min<size_t>(all_inputs_are_data ? SIZE_MAX : 1, node.inputs.size());
    const std::span<Variable*> data = std::span(node.inputs).first(data_count);
    const auto leading = std::ranges::find_if(data, [&](Variable* input) { return is_made_from_twin(input); });
    if (leading == data.end() || !node.subgraphs.empty()) return;
    const int64_t rank = twins_[*leading].variable->rank();
    if (!std::ranges::all_of(data, [&](Variable* input) { return can_follow(input, rank, definition.is_elementwise); }))
      return;

    Node follower = copy_of(node);
    if (node.is("GlobalAveragePool") || node.is("GlobalMaxPool")) {
      Variable* spatial = graph_.add_constant("axes", integer_vector(identity_permutation(rank).slice(1, rank - 1)));
      follower = make_node(node.is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", {node.inputs[0], spatial});
      inherit_name(follower, node);
      ++counts_["global-pool"];
    } else if (definition.has_scalar_parameters) {
      if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                       [&](const Variable* input) { return reads_alike_in_any_layout(input, rank); }))
        return;
      ++counts_["quantizer"];
    } else if (definition.is_elementwise) {
      if (node.attributes.has("axis")) return;  // Broadcasting as before opset 7.
      ++counts_["elementwise"];
    } else if (move_axis_attribute(follower, definition, rank)) {
      ++counts_["axis"];
    } else if (move_axes_input(follower, definition, rank)) {
      ++counts_["axes"];
    } else {
      return;
    }
    replace(node, std::move(follower), data_count, rank);
  }

  static bool move_axis_attribute(Node& node, const OperatorDefinition& definition, int64_t rank) {
    if (!definition.default_axis || node.opset < definition.axis_opset) return false;
    const std::optional<Shape> moved = moved_axes({node.attributes.integer("axis", *definition.default_axis)}, rank);
    if (moved) node.attributes.set("axis", moved->back());
    return moved.has_value();
  }

  bool move_axes_input(Node& node, const OperatorDefinition& definition, int64_t rank) {
    if (!definition.axes_input) return false;
    const size_t index = *definition.axes_input;
    Shape axes = node.input(index) == nullptr && definition.no_axes_means_all ? identity_permutation(rank) : Shape{};
    if (Constant* given = node.constant_input(index); given != nullptr && given->type() == ElementType::Int64) {
      axes = Shape(given->tensor().elements<int64_t>());
    }
    const std::optional<Shape> moved = moved_axes(axes, rank);
    if (axes.empty() || !moved) return false;
    if (drops_axes(node)) {
      // The axes that remain are in their first order only if the channels, or all spatial axes, are gone.
      const auto removes = [&](int64_t axis) { return std::ranges::count(*moved, axis) > 0; };
      if (!removes(rank - 1) && !std::ranges::all_of(identity_permutation(rank).slice(1, rank - 1), removes))
        return false;
    }
    node.inputs.resize(std::max(node.inputs.size(), index + 1));
    node.inputs[index] = graph_.add_constant("axes", integer_vector(*moved));
    return true;
  }

  bool may_have_rank(Variable* variable, int64_t rank) {
    const int64_t known = twins_.contains(variable) ? twins_[variable].variable->rank() : variable->rank();
    return known == rank || known < 0;
  }

  static bool reads_alike_in_any_layout(const Variable* input, int64_t rank) {
    return input == nullptr || input->rank() == 0 ||
           (input->constant && input->constant->size() == 1 && input->rank() <= rank);
  }

  bool can_follow(Variable* input, int64_t rank, bool broadcasts) {
    if (broadcasts && (reads_alike_in_any_layout(input, rank) || (input->constant && input->rank() <= rank)))
      return true;
    return input != nullptr && may_have_rank(input, rank) && (twins_.contains(input) || input->rank() == rank);
  }

  Variable* new_twin(const Variable& original, int64_t rank) {
    Variable* twin = graph_.add_variable(original.name);
    const bool known = original.hint.shape && original.rank() == rank;
    twin->hint = {original.type(),
                  known ? permuted(*original.hint.shape, to_channels_last(rank)) : Shape::filled(rank, -1)};
    twin->hint.narrow_type = original.hint.narrow_type;
    return twin;
  }

  void insert_transpose(Variable* from, Variable* to, const Shape& order, const Node& before) {
    Node transpose = make_node("Transpose", {from}, {{"perm", order}});
    inherit_name(transpose, before);
    transpose.outputs = {to};
    graph_.insert(std::move(transpose), &before);
  }

  Variable* twin_of(Variable* input, int64_t rank, const Node& reader) {
    if (reads_alike_in_any_layout(input, rank)) return input;
    const Shape order = to_channels_last(rank);
    if (input->constant) {
      Variable*& twin = constant_twins_[{input, rank}];
      if (twin != nullptr) return twin;
      Tensor given = input->constant->tensor();
      given.reinterpret(given.type(), joined(Shape::filled(rank - given.rank(), 1), given.shape()));
      Tensor moved(given.type(), permuted(given.shape(), order));
      copy_transposed(Threads(), given, order, moved);
      return twin = graph_.add_constant(input->name, std::move(moved));
    }
    if (!twins_.contains(input)) {
      twins_[input] = {new_twin(*input, rank), false};
      insert_transpose(input, twins_[input].variable, order, reader);
    }
    return twins_[input].variable;
  }

  // The first `data_count` inputs of `converted` become twins. So do its outputs, unless it removes axes.
  void replace(Node& node, Node converted, size_t data_count, int64_t rank) {
    for (Variable*& input : std::span(converted.inputs).first(data_count)) input = twin_of(input, rank, node);
    const bool keeps_rank = !drops_axes(converted);
    for (Variable* output : node.outputs)
      converted.outputs.push_back(output != nullptr && keeps_rank ? new_twin(*output, rank) : output);
    const Node& inserted = graph_.insert(std::move(converted), &node);
    for (size_t i = 0; keeps_rank && i < node.outputs.size(); ++i) {
      if (node.outputs[i] == nullptr) continue;
      twins_[node.outputs[i]] = {inserted.outputs[i], true};
      converted_.push_back(node.outputs[i]);
      insert_transpose(inserted.outputs[i], node.outputs[i], inverse_permutation(to_channels_last(rank)), node);
    }
    graph_.remove(node);
  }

  Graph& graph_;
  const Registry& registry_;
  std::unordered_map<const Variable*, Twin> twins_;
  std::map<std::pair<const Variable*, int64_t>, Variable*> constant_twins_;  // For each rank that it is read at.
  std::vector<Variable*> converted_;
  RewriteCounts counts_ = {{"image", 0}, {"global-pool", 0}, {"quantizer", 0}, {"elementwise", 0},
                           {"axis", 0},  {"axes", 0},        {"norm", 0}};
};

}  // namespace

RewriteCounts use_channels_last(Graph& graph, const Registry& registry) { return LayoutPass(graph, registry).run(); }

}  // namespace loadstone::passes
