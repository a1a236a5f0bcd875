#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ops/operator.h"

namespace loadstone {

// The newest opset of the default domain whose changes have been read into the operators.
inline constexpr int64_t kNewestOpset = 29;

class Expansion;

struct CountRange {
  static constexpr int kMany = std::numeric_limits<int>::max();

  int least = 1;
  int most = 1;
};

// An attribute that model files may set, in the opsets from `first_opset` up to but not including `end_opset`.
struct AttributeName {
  std::string name;
  int64_t first_opset = 0;
  int64_t end_opset = std::numeric_limits<int64_t>::max();

  bool is_in(int64_t opset) const { return opset >= first_opset && opset < end_opset; }
};

// What becomes of an attribute in a model file that the operator does not list.
enum class OtherAttributes : uint8_t { Refused, Dropped, Kept };

// An input that holds state, and the output that is its next version. They may be the same memory.
struct CachePorts {
  size_t input;
  size_t output;
};

// Everything about an operator that holds for all its nodes.
struct OperatorDefinition {
  // Exactly one of these three is set. `lower` removes the node at load.
  std::function<void(Graph&, Node&)> lower;
  std::function<std::unique_ptr<Operator>(const Node&)> create;
  std::function<std::unique_ptr<DynamicOperator>(const Node&)> create_dynamic;
  // Run at load, in order, to bring a node to the one form that the optimizer and the operator know.
  std::vector<std::function<void(Graph&, Node&)>> upgrades;

  int64_t first_opset = 1;
  CountRange input_counts;
  CountRange output_counts;
  std::vector<AttributeName> attribute_names;
  OtherAttributes unlisted_attributes = OtherAttributes::Refused;
  uint32_t optional_input_bits = 0;
  uint32_t planning_inputs = 0;
  TypeSet widened_types;
  bool is_elementwise = false;
  bool is_shape_query = false;
  bool is_random = false;
  bool ignores_elements = false;
  bool is_custom = false;               // Making it may be slow or have effects, so that is done only once.
  bool is_partition = false;            // It stands for the nodes that a provider has taken.
  bool is_as_written = false;           // That provider took them as the file has them.
  bool checks_subgraph_inputs = false;  // It holds them to their declared types and ranks.
  const Device* partition_device = nullptr;
  bool has_scalar_parameters = false;
  std::optional<size_t> type_source;
  uint32_t strided_input_bits = 0;
  bool has_strided_outputs = false;
  bool asks_to_embed = false;
  std::optional<int64_t> default_axis;
  int64_t axis_opset = 1;
  std::optional<size_t> axes_input;
  bool no_axes_means_all = false;
  std::string_view channels_last_form;
  std::vector<CachePorts> caches;
  std::optional<size_t> length_input;

  bool plans_with_elements_of(size_t input) const { return input < 32 && (planning_inputs >> input & 1) != 0; }

  // A cache keeps its element type, even where the other operands are widened.
  bool is_cache_input(size_t input) const { return std::ranges::count(caches, input, &CachePorts::input) > 0; }
  // The input whose next version this output is, if any.
  std::optional<size_t> cache_input_of(size_t output) const {
    const auto found = std::ranges::find(caches, output, &CachePorts::output);
    return found != caches.end() ? std::optional(found->input) : std::nullopt;
  }

  bool accepts_strides_in(size_t input) const { return (strided_input_bits >> std::min<size_t>(input, 31) & 1) != 0; }

  // The setters, for chaining after Registry::add.

  OperatorDefinition& since(int64_t opset);
  // Inputs after the first `least` are optional, unless there can be kMany.
  OperatorDefinition& inputs(int least, int most = 0);
  OperatorDefinition& outputs(int least, int most = 0);
  // These may be left out too. None listed means all.
  OperatorDefinition& optional_inputs(std::initializer_list<int> indices = {});
  // Model files may set these. Nodes that the engine makes may have others.
  OperatorDefinition& attributes(std::initializer_list<std::string_view> names);
  // The same, for attributes that would be ignored in the other opsets.
  OperatorDefinition& attributes_before(int64_t opset, std::initializer_list<std::string_view> names);
  OperatorDefinition& attributes_since(int64_t opset, std::initializer_list<std::string_view> names);
  // For an operator whose attributes ORT does not check, so that files with stray ones exist.
  OperatorDefinition& other_attributes(OtherAttributes treatment);
  // `prepare` reads the elements of these inputs.
  OperatorDefinition& plans_with(std::initializer_list<int> indices);
  // `prepare` reads this input's one integer, and may say by Planning::note_capacity that others give the same plan.
  OperatorDefinition& plans_with_length(size_t input);
  // `run` may be given one memory for this input and output, and then writes only what changes.
  OperatorDefinition& updates_in_place(size_t input, size_t output);
  // `run` never sees these types: their tensors are converted to float32, int32 or int64, and back.
  OperatorDefinition& widens(TypeSet types);
  // Each output element depends only on the input elements at its place, after broadcasting.
  OperatorDefinition& elementwise();
  // The same, if every input but the first has one element.
  OperatorDefinition& elementwise_with_scalars();
  // Output 0 has the type of this input, and the result does not depend on which float type that is, but for rounding.
  OperatorDefinition& keeps_type(size_t input = 0);
  // The same inputs may give other outputs, so it is never run ahead of time.
  OperatorDefinition& random();
  // It is random, and takes only the type and shape of its output from its input.
  OperatorDefinition& random_like();
  // `run` reads the type and shape of its input, and never its elements.
  OperatorDefinition& shape_query();
  // `run` respects the Operand::row_stride of these inputs. None listed means all.
  OperatorDefinition& strided_inputs(std::initializer_list<int> indices = {});
  OperatorDefinition& strided_outputs();
  // `prepare` asks that its inputs be made where its output lies, which saves more than making them in place.
  OperatorDefinition& embeds_inputs();
  // The operator treats all axes alike, except that which the attribute "axis" names (from `opset` on), or those
  // that an input lists. It can then work in any layout.
  OperatorDefinition& along_axis(int64_t fallback, int64_t opset = 1);
  OperatorDefinition& along_axes_in(size_t input, bool none_means_all = false);
  // This operator of the fused domain does the same to a channels-last input 0.
  OperatorDefinition& channels_last_as(std::string_view op_type);
  OperatorDefinition& lowered_by(std::function<void(Graph&, Node&)> removal);
  OperatorDefinition& upgrade(std::function<void(Graph&, Node&)> step);
  // Before `opset`, input `index` was this attribute: an integer, a float or a list of either.
  OperatorDefinition& was_attribute(const std::string& name, int index, int64_t opset);
};

class Registry {
 public:
  // Every operator of the library, from one shared table. A session may add its own to this.
  static Registry built_in();

  // Outside the default domain, a name is spelled "domain.Name".
  // Nodes are made as T(node, arguments...), or as T(arguments...) if T has no use for the node.
  template <class T, class... Arguments>
  OperatorDefinition& add(std::string_view name, Arguments... arguments) {
    // A pointer to the base class spares the compiler a unique_ptr for each operator.
    using Handle =
        std::unique_ptr<std::conditional_t<std::is_base_of_v<DynamicOperator, T>, DynamicOperator, Operator>>;
    const auto make = [arguments...]([[maybe_unused]] const Node& node) {
      if constexpr (std::is_constructible_v<T, const Node&, Arguments...>) {
        return Handle(new T(node, arguments...));
      } else {
        return Handle(new T(arguments...));
      }
    };
    OperatorDefinition& definition = declare(name);
    if constexpr (std::is_base_of_v<DynamicOperator, T>) {
      definition.create_dynamic = make;
    } else {
      definition.create = make;
    }
    return definition;
  }

  // Adds an operator that is written out in others at load.
  OperatorDefinition& expand(std::string_view name, void (*write)(Expansion&));

  // Starts an empty definition, in place of any earlier one.
  OperatorDefinition& declare(std::string_view name);
  OperatorDefinition& declare(std::string_view domain, std::string_view op_type);

  // Null if there is none.
  const OperatorDefinition* find(const Node& node) const;
  // For a node that is known to be supported.
  const OperatorDefinition& at(const Node& node) const;

  // Each operator that model files may use.
  std::vector<std::string> names() const;

 private:
  // Asked for what `definitions_` lacks.
  const Registry* base_ = nullptr;
  std::map<std::pair<std::string, std::string>, OperatorDefinition> definitions_;
};

std::string qualified_name(std::string_view domain, std::string_view op_type);

// A node of the default domain at the newest opset, without outputs.
Node make_node(std::string_view op_type, std::vector<Variable*> inputs, Attributes attributes = {});

// Makes errors and profiles tell which node of the file this one comes from.
void inherit_name(Node& node, const Node& origin);

}  // namespace loadstone
