#include "ort_api/editor/model_parts.h"

#include <set>

#include "ort_api/arguments.h"
#include "ort_api/attributes.h"
#include "ort_api/table.h"
#include "ort_api/types.h"

namespace loadstone::ort_api {
namespace {

template <class Content>
void require_unowned(const ModelPart<Content>& part, std::string_view what) {
  if (part.is_view) fail_argument("this {} is part of a loaded model, and cannot be added to another.", what);
  if (part.is_owned) fail_argument("this {} has been added already, and can be added only once.", what);
}

template <class Content>
std::unique_ptr<ModelPart<Content>> take(ModelPart<Content>* part) {
  part->is_owned = true;
  return std::unique_ptr<ModelPart<Content>>(part);
}

// A part that another owns is left alone.
template <Slot Which, class Part>
void add_part_release(Table& table) {
  table.add<Which>([](Part* part) {
    if (part != nullptr && !part->is_owned) delete part;
  });
}

std::vector<std::string> names_of(const char* const* names, size_t count, std::string_view what) {
  const auto pointers = pointers_of(names, count, what);
  return {pointers.begin(), pointers.end()};
}

// Takes all of them or none, and clears the caller's pointers.
template <Slot Which, std::vector<std::unique_ptr<ValueInfoHandle>> GraphParts::* List>
void add_port_setter(Table& table) {
  table.add<Which>([](GraphHandle& graph, ValueInfoHandle** ports, size_t count) {
    std::set<const ValueInfoHandle*> seen;
    for (const ValueInfoHandle* port : pointers_of(ports, count, "value infos")) {
      require_unowned(*port, "value info");
      if (!seen.insert(port).second) fail_argument("the value info {} is listed twice.", in_quotes(port->content.name));
    }
    std::vector<std::unique_ptr<ValueInfoHandle>> taken(count);
    for (size_t i = 0; i < count; ++i) taken[i] = take(std::exchange(ports[i], nullptr));
    graph.content.*List = std::move(taken);
  });
}

template <Slot Which, ValueType::Kind Kind>
void add_tensor_type_maker(Table& table) {
  table.add<Which>([](const ValueType& tensor) {
    return std::make_unique<ValueType>(ValueType{Kind, tensor.element, tensor.shape});
  });
}

std::unique_ptr<ValueType> container_type(ValueType::Kind kind, const ValueType& inner, ElementType key = {}) {
  return std::make_unique<ValueType>(ValueType{kind, key, std::nullopt, std::make_shared<ValueType>(inner)});
}

void add_value_info_functions(Table& table) {
  add_tensor_type_maker<Slot::CreateTensorTypeInfo, ValueType::Kind::Tensor>(table);
  add_tensor_type_maker<Slot::CreateSparseTensorTypeInfo, ValueType::Kind::Sparse>(table);
  table.add<Slot::CreateMapTypeInfo>([](int32_t key, const ValueType& value) {
    return container_type(ValueType::Kind::Map, value, element_type_from_client(key));
  });
  table.add<Slot::CreateSequenceTypeInfo>(
      [](const ValueType& item) { return container_type(ValueType::Kind::Sequence, item); });
  table.add<Slot::CreateOptionalTypeInfo>(
      [](const ValueType& held) { return container_type(ValueType::Kind::Optional, held); });
  table.add<Slot::CreateValueInfo>([](std::string_view name, const ValueType& type) {
    if (name.empty()) fail_argument("a value needs a name.");
    return std::make_unique<ValueInfoHandle>(ValueInfoHandle{{std::string(name), type}});
  });
  add_part_release<Slot::ReleaseValueInfo, ValueInfoHandle>(table);
  table.add<Slot::GetValueInfoName>([](const ValueInfoHandle& info) { return info.content.name.c_str(); });
  table.add<Slot::GetValueInfoTypeInfo>([](const ValueInfoHandle& info) { return &info.content.type; });
}

void add_graph_functions(Table& table) {
  table.add<Slot::CreateGraph>([] { return std::make_unique<GraphHandle>(); });
  add_port_setter<Slot::SetGraphInputs, &GraphParts::inputs>(table);
  add_port_setter<Slot::SetGraphOutputs, &GraphParts::outputs>(table);
  table.add<Slot::AddNodeToGraph>([](GraphHandle& graph, NodeHandle& node) {
    require_unowned(node, "node");
    auto& place = graph.content.nodes.emplace_back();
    place = take(&node);
  });
  // A session copies every weight, so it does not matter whether the memory is the client's.
  table.add<Slot::AddInitializerToGraph>([](GraphHandle& graph, std::string_view text, ValueHandle& tensor, bool) {
    GraphParts& parts = graph.content;
    const std::string name(text);
    if (name.empty()) fail_argument("an initializer needs a name.");
    if (!tensor.value.is_tensor() || tensor.value.tensor().storage().device != nullptr)
      fail_argument("the initializer {} must be a tensor on the host.", in_quotes(name));
    if (parts.initializers.contains(name)) fail_argument("the graph has an initializer {} already.", in_quotes(name));
    if (parts.values.contains(&tensor)) fail_argument("the tensor for {} is an initializer already.", in_quotes(name));
    auto& place = parts.values[&tensor];
    parts.initializers[name] = &tensor;
    place.reset(&tensor);
  });
}

}  // namespace

GraphAddition ModelHandle::addition() const {
  if (!graph) fail_argument("the model has no graph. Add one with AddGraphToModel.");
  GraphAddition added = {opsets};
  for (const auto& input : graph->content.inputs) added.inputs.push_back(input->content);
  for (const auto& output : graph->content.outputs) added.outputs.push_back(output->content);
  for (const auto& [name, handle] : graph->content.initializers) added.initializers[name] = handle->value.tensor();
  for (const auto& node : graph->content.nodes) added.nodes.push_back(node->content);
  return added;
}

void add_model_part_functions(Table& table) {
  add_value_info_functions(table);
  add_graph_functions(table);
  // It releases the attributes, and clears the caller's pointers.
  table.add<Slot::CreateNode>([](std::string_view op_type, std::string_view domain, std::string_view name,
                                 const char* const* inputs, size_t input_count, const char* const* outputs,
                                 size_t output_count, AttributeHandle** attributes, size_t attribute_count) {
    auto node = std::make_unique<NodeHandle>(NodeHandle{
        {std::string(op_type), std::string(domain), std::string(name), names_of(inputs, input_count, "input names"),
         names_of(outputs, output_count, "output names"), attributes_by_name(attributes, attribute_count)}});
    for (const AttributeHandle* taken : std::set(attributes, attributes + attribute_count)) delete taken;
    std::fill_n(attributes, attribute_count, nullptr);
    return node;
  });
  add_part_release<Slot::ReleaseNode, NodeHandle>(table);

  table.add<Slot::CreateModel>([](const char* const* domains, const int* versions, size_t count) {
    pointers_of(domains, count, "domains");
    array_of(versions, count, "opset versions");
    auto model = std::make_unique<ModelHandle>();
    for (size_t i = 0; i < count; ++i) model->opsets[domains[i]] = versions[i];
    return model;
  });
  table.release<Slot::ReleaseModel, ModelHandle>();
  table.add<Slot::AddGraphToModel>([](ModelHandle& model, GraphHandle& graph) {
    if (model.graph) fail_argument("the model has a graph already.");
    require_unowned(graph, "graph");
    model.graph = take(&graph);
  });
}

}  // namespace loadstone::ort_api
