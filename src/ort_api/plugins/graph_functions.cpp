// What a plug-in may ask about a graph, its nodes and its values.

#include <ranges>

#include "base/platform/path_text.h"
#include "ort_api/arguments.h"
#include "ort_api/plugins/graph_surgery.h"
#include "ort_api/plugins/graph_view.h"
#include "ort_api/plugins/initializer_location.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

template <class View, class Handle>
const View& checked_view(const Handle& handle) {
  if (!handle.is_view) fail_argument("this is a part of the model editor's, and must be one of a loaded graph.");
  return static_cast<const View&>(handle);
}

const GraphView& viewed(const GraphHandle& graph) { return checked_view<GraphView>(graph); }
const NodeView& viewed(const NodeHandle& node) { return view_of(node); }
const ValueView& viewed(const ValueInfoHandle& value) { return checked_view<ValueView>(value); }

template <class Handle, auto List, Slot Count, Slot Items>
void add_view_list(Table& table) {
  table.add<Count>([](const Handle& handle) { return (viewed(handle).*List).size(); });
  table.add<Items>(
      [](const Handle& handle, const void** items, size_t room) { copy_to_array(viewed(handle).*List, items, room); });
}

template <Slot Which, std::string NodeDescription::* Text>
void add_view_text(Table& table) {
  table.add<Which>([](const NodeHandle& node) { return (viewed(node).description->*Text).c_str(); });
}

// The default domain is spelled "" here.
std::vector<std::pair<const char*, int64_t>> opsets_of(const GraphView& graph) {
  std::vector<std::pair<const char*, int64_t>> opsets;
  for (const auto& [domain, version] : graph.context.model.metadata.opsets)
    opsets.emplace_back(domain == "ai.onnx" ? "" : domain.c_str(), version);
  std::ranges::sort(opsets, {}, [](const auto& opset) { return std::string_view(opset.first); });
  return opsets;
}

GraphView* view_of_part(const GraphView& whole, std::span<const NodeHandle* const> nodes) {
  if (nodes.empty()) fail_argument("a view needs at least one node.");
  std::vector<size_t> ids;
  for (const NodeHandle* node : nodes) ids.push_back(viewed(*node).description->id);
  GraphDescription part = GraphSlicer(whole.description).slice(ids, false);
  part.name = "sub_graph";
  // The inputs of the whole keep their order.
  const std::vector<const ValueDescription*>& given = whole.description.inputs;
  std::ranges::stable_sort(
      part.inputs, {}, [&](const ValueDescription* input) { return std::ranges::find(given, input) - given.begin(); });
  auto* view = new GraphView(whole.context, std::move(part), whole.parent_node);
  view->is_owned = false;
  return view;
}

void add_whole_graph_functions(Table& table) {
  table.add<Slot::Graph_GetName>([](const GraphHandle& graph) { return viewed(graph).description.name.c_str(); });
  table.add<Slot::Graph_GetModelPath>(
      [](const GraphHandle& graph) { return viewed(graph).context.model.path.c_str(); });
  table.add<Slot::Graph_GetOnnxIRVersion>(
      [](const GraphHandle& graph) { return viewed(graph).context.model.metadata.ir_version; });
  table.add<Slot::Graph_GetModelMetadata>(
      [](const GraphHandle& graph) { return std::make_unique<ModelMetadata>(viewed(graph).context.model.metadata); });
  table.add<Slot::Graph_GetNumOperatorSets>([](const GraphHandle& graph) { return opsets_of(viewed(graph)).size(); });
  table.add<Slot::Graph_GetOperatorSets>(
      [](const GraphHandle& graph, const char** domains, int64_t* versions, size_t room) {
        const auto opsets = opsets_of(viewed(graph));
        copy_to_array(opsets | std::views::keys, domains, room);
        copy_to_array(opsets | std::views::values, versions, room);
      });
  add_view_list<GraphHandle, &GraphView::inputs, Slot::Graph_GetNumInputs, Slot::Graph_GetInputs>(table);
  add_view_list<GraphHandle, &GraphView::outputs, Slot::Graph_GetNumOutputs, Slot::Graph_GetOutputs>(table);
  add_view_list<GraphHandle, &GraphView::initializers, Slot::Graph_GetNumInitializers, Slot::Graph_GetInitializers>(
      table);
  add_view_list<GraphHandle, &GraphView::nodes, Slot::Graph_GetNumNodes, Slot::Graph_GetNodes>(table);
  table.add<Slot::Graph_GetParentNode>(
      [](const GraphHandle& graph) { return viewed(graph).is_group ? nullptr : viewed(graph).parent_node; });
  table.add<Slot::Graph_GetGraphView>([](const GraphHandle& graph, const NodeHandle* const* nodes, size_t count) {
    return view_of_part(viewed(graph), pointers_of(nodes, count, "nodes"));
  });
  // A graph that another part owns is left alone.
  table.add<Slot::ReleaseGraph>([](GraphHandle* graph) {
    if (graph == nullptr || graph->is_owned) return;
    graph->is_view ? delete static_cast<GraphView*>(graph) : delete graph;
  });
}

void add_node_view_functions(Table& table) {
  table.add<Slot::Node_GetId>([](const NodeHandle& node) { return viewed(node).description->id; });
  add_view_text<Slot::Node_GetName, &NodeDescription::name>(table);
  add_view_text<Slot::Node_GetOperatorType, &NodeDescription::op_type>(table);
  add_view_text<Slot::Node_GetDomain, &NodeDescription::domain>(table);
  add_view_text<Slot::Node_GetEpName, &NodeDescription::provider>(table);
  table.add<Slot::Node_GetSinceVersion>([](const NodeHandle& node) {
    const NodeView& view = viewed(node);
    return view.schema != nullptr ? view.schema->since_version : view.description->opset;
  });
  table.add<Slot::Node_GetGraph>([](const NodeHandle& node) { return viewed(node).graph; });
  add_view_list<NodeHandle, &NodeView::inputs, Slot::Node_GetNumInputs, Slot::Node_GetInputs>(table);
  add_view_list<NodeHandle, &NodeView::outputs, Slot::Node_GetNumOutputs, Slot::Node_GetOutputs>(table);
  add_view_list<NodeHandle, &NodeView::captures, Slot::Node_GetNumImplicitInputs, Slot::Node_GetImplicitInputs>(table);

  table.add<Slot::Node_GetNumAttributes>([](const NodeHandle& node) { return viewed(node).attributes.size(); });
  table.add<Slot::Node_GetAttributes>([](const NodeHandle& node, const AttributeHandle** attributes, size_t room) {
    const auto address_of = [](const AttributeHandle& attribute) { return &attribute; };
    copy_to_array(viewed(node).attributes | std::views::transform(address_of), attributes, room);
  });
  // Null for one that the operator may have and the node leaves out.
  table.add<Slot::Node_GetAttributeByName>(
      [](const NodeHandle& node, std::string_view name, const AttributeHandle*& attribute) {
        const NodeView& view = viewed(node);
        const auto found = std::ranges::find(view.attributes, name, &AttributeHandle::name);
        attribute = found != view.attributes.end() ? &*found : nullptr;
        if (attribute == nullptr && (view.schema == nullptr || !view.schema->attributes.contains(name)))
          fail(ErrorCode::NotFound, "the node has no attribute {}.", in_quotes(name));
      });

  table.add<Slot::Node_GetNumSubgraphs>([](const NodeHandle& node) { return viewed(node).subgraphs.size(); });
  table.add<Slot::Node_GetSubgraphs>(
      [](const NodeHandle& node, const GraphView** graphs, size_t room, const char** names) {
        const std::vector<const GraphView*>& subgraphs = viewed(node).subgraphs;
        copy_to_array(subgraphs, graphs, room);
        for (size_t i = 0; names != nullptr && i < subgraphs.size(); ++i)
          names[i] = subgraphs[i]->description.attribute.c_str();
      });
}

// A plug-in may read weights on several threads.
const ValueHandle* weight_of(const ValueView& value) {
  if (!value.description->weight) return nullptr;
  const std::lock_guard lock(*value.weights_mutex);
  if (!value.weight) value.weight = make_handle(value.description->weight());
  return value.weight.get();
}

bool has_own_weight(const ValueView& value) { return value.description->weight && !value.is_captured; }

void add_value_view_functions(Table& table) {
  using Handle = const ValueInfoHandle&;
  table.add<Slot::ValueInfo_GetValueProducer>([](Handle value, const NodeView*& producer, size_t* index) {
    producer = viewed(value).producer;
    if (index != nullptr) *index = viewed(value).output_index;
  });
  table.add<Slot::ValueInfo_GetValueNumConsumers>([](Handle value) { return viewed(value).consumers.size(); });
  table.add<Slot::ValueInfo_GetValueConsumers>([](Handle value, const NodeView** nodes, int64_t* indices, size_t room) {
    copy_to_array(viewed(value).consumers | std::views::keys, nodes, room);
    copy_to_array(viewed(value).consumers | std::views::values, indices, room);
  });
  table.add<Slot::ValueInfo_GetInitializerValue>([](Handle value) { return weight_of(viewed(value)); });
  table.add<Slot::ValueInfo_GetExternalInitializerInfo>([](Handle value) {
    const std::optional<ExternalLocation>& location = viewed(value).description->external;
    return location ? std::make_unique<InitializerLocation>(*location) : nullptr;
  });
  table.add<Slot::ValueInfo_IsRequiredGraphInput>(
      [](Handle value) { return viewed(value).is_input && !has_own_weight(viewed(value)); });
  table.add<Slot::ValueInfo_IsOptionalGraphInput>([](Handle value) {
    const ValueView& view = viewed(value);
    return has_own_weight(view) && (!view.description->is_constant || view.is_input);
  });
  table.add<Slot::ValueInfo_IsGraphOutput>([](Handle value) { return viewed(value).is_output; });
  table.add<Slot::ValueInfo_IsConstantInitializer>([](Handle value) { return viewed(value).description->is_constant; });
  table.add<Slot::ValueInfo_IsFromOuterScope>([](Handle value) { return viewed(value).is_captured; });

  table.add<Slot::CreateExternalInitializerInfo>([](const std::filesystem::path& file, int64_t offset, size_t bytes) {
    if (offset < 0) fail_argument("the offset in the file is {}.", offset);
    return std::make_unique<InitializerLocation>(
        ExternalLocation{platform::text_of_path(file), static_cast<uint64_t>(offset), bytes});
  });
  table.release<Slot::ReleaseExternalInitializerInfo, InitializerLocation>();
  table.add<Slot::ExternalInitializerInfo_GetFilePath>(
      [](const InitializerLocation& location) { return location.path.c_str(); });
  table.add<Slot::ExternalInitializerInfo_GetFileOffset>(
      [](const InitializerLocation& location) { return location.offset; });
  table.add<Slot::ExternalInitializerInfo_GetByteSize>(
      [](const InitializerLocation& location) { return static_cast<size_t>(location.bytes); });
}

}  // namespace

void add_graph_view_functions(Table& table) {
  add_whole_graph_functions(table);
  add_node_view_functions(table);
  add_value_view_functions(table);
}

}  // namespace loadstone::ort_api
