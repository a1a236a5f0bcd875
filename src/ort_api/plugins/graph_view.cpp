#include "ort_api/plugins/graph_view.h"

#include "base/format.h"
#include "base/strings.h"

namespace loadstone::ort_api {
namespace {

AttributeType attribute_type_of(const AttributeDescription& attribute) {
  if (attribute.is_tensor) return AttributeType::Tensor;
  const bool is_list = attribute.value.rank() > 0;
  if (attribute.value.type() == ElementType::Int64) return is_list ? AttributeType::Ints : AttributeType::Int;
  if (attribute.value.type() == ElementType::Float32) return is_list ? AttributeType::Floats : AttributeType::Float;
  return is_list ? AttributeType::Strings : AttributeType::String;
}

}  // namespace

GraphView::GraphView(ViewContext shared, GraphDescription described, const NodeView* parent)
    : GraphHandle{.is_owned = true, .is_view = true},
      context(shared),
      description(std::move(described)),
      parent_node(parent) {
  for (const ValueDescription* input : description.inputs) {
    view_of(input)->is_input = true;
    inputs.push_back(view_of(input));
  }
  for (const ValueDescription* output : description.outputs) {
    view_of(output)->is_output = true;
    outputs.push_back(view_of(output));
  }
  for (const NodeDescription& node : description.nodes) add_node(node);
}

ValueView* GraphView::view_of(const ValueDescription* value) {
  if (value == nullptr) return nullptr;
  const auto [entry, is_new] = values_.try_emplace(value);
  ValueView& view = entry->second;
  if (!is_new) return &view;
  static_cast<ValueInfoHandle&>(view) = {value->info, true, true};
  // Plug-ins give up a whole graph for a value that is no tensor, but only its nodes for an unknown element type.
  if (view.content.type.kind == ValueType::Kind::Unknown) view.content.type.kind = ValueType::Kind::Tensor;
  view.description = value;
  view.weights_mutex = &context.weights_mutex;
  view.is_captured = parent_node != nullptr && has(parent_node->description->captures, value);
  if (value->weight && !view.is_captured) initializers.push_back(&view);
  return &view;
}

void GraphView::add_node(const NodeDescription& node) {
  NodeView& view =
      node_views_.emplace_back(NodeView{{.is_owned = true, .is_view = true}, &node, this, context.schemas.of(node)});
  nodes.push_back(&view);
  for (int64_t i = 0; i < std::ssize(node.inputs); ++i) {
    if (view.inputs.emplace_back(view_of(node.inputs[i])) != nullptr)
      view_of(node.inputs[i])->consumers.emplace_back(&view, i);
  }
  for (const ValueDescription* capture : node.captures) {
    view.captures.push_back(view_of(capture));
    view_of(capture)->consumers.emplace_back(&view, -1);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    ValueView* output = view_of(node.outputs[i]);
    view.outputs.push_back(output);
    if (output == nullptr) continue;
    output->producer = &view;
    output->output_index = i;
  }
  for (const auto& [name, attribute] : node.attributes)
    view.attributes.push_back({name, attribute_type_of(attribute), attribute.value});
  for (const GraphDescription& subgraph : node.subgraphs) {
    view.attributes.push_back({subgraph.attribute, AttributeType::Graph});
    view.subgraphs.push_back(&subgraphs_.emplace_back(context, subgraph, &view));
  }
}

const NodeView& view_of(const NodeHandle& node) {
  if (!node.is_view) fail_argument("the node is one of the model editor's, and must be one of a loaded graph.");
  return static_cast<const NodeView&>(node);
}

}  // namespace loadstone::ort_api
