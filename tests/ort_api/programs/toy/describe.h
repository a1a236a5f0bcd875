// Writes all that a plug-in can learn about a graph to the trace.
#pragma once

#include <algorithm>
#include <filesystem>

#include "settings.h"

namespace toy {

// For lists to which ONNX Runtime gives no order.
template <class Item, class Describe>
std::string sorted(const std::vector<Item>& items, const Describe& describe) {
  std::vector<std::string> texts;
  for (const Item& item : items) texts.push_back(describe(item));
  std::sort(texts.begin(), texts.end());
  std::string all;
  for (const std::string& text : texts) all += "[" + text + "]";
  return all;
}

template <class Item>
std::string listed(const Item* items, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += joined(items[i], "");
  return all;
}

inline std::string content_of(Ort::ConstValue tensor) {
  const size_t bytes = tensor.GetTensorSizeInBytes();
  const std::string_view content(static_cast<const char*>(tensor.GetTensorRawData()), bytes);
  return joined(bytes, "bytes, hash", std::hash<std::string_view>()(content));
}

inline std::string type_of(Ort::ConstValueInfo value) {
  if (value.TypeInfo().GetONNXType() != ONNX_TYPE_TENSOR) return joined("kind", value.TypeInfo().GetONNXType());
  const auto tensor = value.TypeInfo().GetTensorTypeAndShapeInfo();
  const std::vector<int64_t> sizes = tensor.GetShape();
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  std::string text = joined("element", tensor.GetElementType(), tensor.HasShape() ? "shape" : "no shape");
  for (size_t i = 0; i < sizes.size(); ++i)
    text += joined("", sizes[i] < 0 ? std::string("?") + names[i] : joined(sizes[i]));
  return text;
}

inline std::string describe_value(Ort::ConstValueInfo value, bool with_nodes) {
  if (value == nullptr) return "none";
  std::string text = joined(value.GetName(), type_of(value));
  if (value.IsRequiredGraphInput()) text += ", required";
  if (value.IsOptionalGraphInput()) text += ", optional";
  if (value.IsGraphOutput()) text += ", output";
  if (value.IsConstantInitializer()) text += ", constant";
  if (value.IsFromOuterScope()) text += ", outer";
  Ort::ExternalInitializerInfo location(nullptr);
  Ort::ThrowOnError(value.GetExternalInitializerInfo(location));
  if (location != nullptr) {
    text += joined(", in", std::filesystem::path(location.GetFilePath()).string(), location.GetFileOffset(),
                   location.GetByteSize());
  }
  Ort::ConstValue weight(nullptr);
  Ort::ThrowOnError(value.GetInitializer(weight));
  if (weight != nullptr) text += joined(",", content_of(weight));
  if (!with_nodes) return text;
  const auto name_end = [](const Ort::ValueInfoConsumerProducerInfo& end) {
    return joined(end.node.GetName(), end.index);
  };
  if (const auto producer = value.GetProducerNode(); producer.node != nullptr) text += ", from " + name_end(producer);
  return text + ", to " + sorted(value.GetConsumers(), name_end);
}

template <class T>
std::string attribute_value(Ort::ConstOpAttr attribute, bool is_list) {
  std::vector<T> values(1);
  Ort::ThrowOnError(is_list ? attribute.GetValueArray(values) : attribute.GetValue(values[0]));
  return listed(values.data(), values.size());
}

inline std::string describe_attribute(Ort::ConstOpAttr attribute) {
  const OrtOpAttrType type = attribute.GetType();
  std::string value;
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS)
    value = attribute_value<int64_t>(attribute, type == ORT_OP_ATTR_INTS);
  if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS)
    value = attribute_value<float>(attribute, type == ORT_OP_ATTR_FLOATS);
  if (type == ORT_OP_ATTR_STRING || type == ORT_OP_ATTR_STRINGS)
    value = attribute_value<std::string>(attribute, type == ORT_OP_ATTR_STRINGS);
  if (type == ORT_OP_ATTR_TENSOR) {
    Ort::Value tensor;
    Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
    value = content_of(tensor.GetConst());
  }
  return joined(attribute.GetName(), type, value);
}

inline void trace_graph(Ort::ConstGraph graph, const std::string& margin = " ") {
  // ONNX Runtime crashes if it is asked for consumers through a parent, once the subgraph has a fused node.
  const auto describe = [&](Ort::ConstValueInfo value) { return describe_value(value, margin == " "); };
  const Ort::ConstNode parent = graph.GetParentNode();
  trace(margin, "graph", graph.GetName(), "of", parent != nullptr ? parent.GetName() : "the model",
        std::filesystem::path(graph.GetModelPath()).filename().string(), "IR", graph.GetOnnxIRVersion());
  for (const Ort::OperatorSet& set : graph.GetOperatorSets()) {
    if (set.domain.empty()) trace(margin, "opset", set.version);
  }
  for (const auto& input : graph.GetInputs()) trace(margin, "input", describe(input));
  for (const auto& output : graph.GetOutputs()) trace(margin, "output", describe(output));
  // ONNX Runtime still lists those that a fused node has dropped.
  if (margin == " ") trace(margin, "initializers", sorted(graph.GetInitializers(), describe));
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    trace(margin, "node", node.GetName(), node.GetDomain(), node.GetOperatorType(), node.GetSinceVersion(),
          node.GetEpName(), sorted(node.GetAttributes(), describe_attribute));
    for (const auto& input : node.GetInputs()) trace(margin, "  reads", describe(input));
    trace(margin, "  captures", sorted(node.GetImplicitInputs(), describe));
    for (const auto& output : node.GetOutputs()) trace(margin, "  makes", describe(output));
    std::vector<Ort::AttrNameSubgraph> subgraphs = node.GetSubgraphs();
    std::sort(subgraphs.begin(), subgraphs.end(),
              [](const auto& a, const auto& b) { return a.attr_name < b.attr_name; });
    for (const Ort::AttrNameSubgraph& subgraph : subgraphs)
      trace_graph(subgraph.sub_graph, joined(margin, " ", subgraph.attr_name));
  }
}

}  // namespace toy
