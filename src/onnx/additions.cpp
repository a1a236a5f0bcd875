#include "onnx/additions.h"

#include "base/format.h"
#include "onnx/attribute_proto.h"
#include "onnx/fields.h"
#include "onnx/function_proto.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// That of ONNX 1.16. It shows only in a model that is saved.
constexpr int64_t kIrVersionOfBuiltModels = 10;

template <class List, class T>
Attribute one_or_list(const Tensor& tensor) {
  const std::span<const T> values = tensor.elements<T>();
  return tensor.rank() == 0 ? Attribute(values[0]) : Attribute(List(std::vector<T>(values.begin(), values.end())));
}

std::string write_definition(const NodeDefinition& node) {
  std::string message;
  for (const std::string& input : node.inputs) write_bytes_field(message, kNodeInput, input);
  for (const std::string& output : node.outputs) write_bytes_field(message, kNodeOutput, output);
  write_bytes_field(message, kNodeName, node.name);
  write_bytes_field(message, kNodeOpType, node.op_type);
  write_bytes_field(message, kNodeDomain, node.domain == kDefaultDomain ? "" : node.domain);
  for (const auto& [name, tensor] : node.attributes)
    write_bytes_field(message, kNodeAttribute, write_attribute(name, attribute_of(name, tensor)));
  return message;
}

std::string extend_graph(Bytes graph, const GraphAddition& addition, ExternalData& external) {
  std::string message;
  for_each_field(graph, [&](const Field& field) {
    const bool is_replaced = (field.number() == kGraphInput && !addition.inputs.empty()) ||
                             (field.number() == kGraphOutput && !addition.outputs.empty());
    if (!is_replaced) message += text_of(field.encoded());
  });
  for (const auto& [name, type] : addition.inputs)
    write_bytes_field(message, kGraphInput, write_value_info(name, type));
  for (const auto& [name, type] : addition.outputs)
    write_bytes_field(message, kGraphOutput, write_value_info(name, type));
  for (const auto& [name, tensor] : addition.initializers) {
    if (tensor.storage().device != nullptr) fail_argument("the initializer {} is not on the host.", in_quotes(name));
    const bool is_inline = tensor.type() == ElementType::String || tensor.size() == 0;
    write_bytes_field(message, kGraphInitializer,
                      is_inline ? write_tensor(name, tensor)
                                : write_tensor_in_memory(name, tensor.type(), tensor.shape(),
                                                         {.bytes = {tensor.data(), tensor.byte_size()}}, external));
  }
  for (const NodeDefinition& node : addition.nodes) write_bytes_field(message, kGraphNode, write_definition(node));
  return message;
}

}  // namespace

Attribute attribute_of(const std::string& name, const Tensor& tensor) {
  if (tensor.rank() <= 1) {
    if (tensor.type() == ElementType::Int64) return one_or_list<Shape, int64_t>(tensor);
    if (tensor.type() == ElementType::Float32) return one_or_list<std::vector<float>, float>(tensor);
    if (tensor.type() == ElementType::String) return one_or_list<std::vector<std::string>, std::string>(tensor);
  }
  fail_argument("the attribute {} is {}, but must be a scalar or a vector of int64, float32 or strings.",
                in_quotes(name), tensor);
}

void apply_addition(const GraphAddition& addition, Source& source) {
  const auto encoded = std::make_shared<std::string>();
  if (source.file.bytes.empty()) write_integer_field(*encoded, kModelIrVersion, kIrVersionOfBuiltModels);
  Opsets opsets;
  Bytes graph;
  for_each_field(source.file.bytes, [&](const Field& field) {
    if (field.number() == kModelOpset) read_opset(field.bytes(), opsets);
    if (field.number() == kModelGraph) {
      graph = field.bytes();
    } else {
      *encoded += text_of(field.encoded());
    }
  });
  for (const auto& [domain, version] : addition.opsets) {
    const auto [known, is_new] = opsets.try_emplace(opset_key(domain), version);
    if (is_new) write_bytes_field(*encoded, kModelOpset, write_opset(known->first, version));
    if (known->second != version) {
      fail_argument("the added nodes are of opset {} of {}, but the model's are of {}. Use the model's.", version,
                    in_quotes(known->first), known->second);
    }
  }
  write_bytes_field(*encoded, kModelGraph, extend_graph(graph, addition, source.external));
  source.file = {std::as_bytes(std::span(*encoded)), encoded};
}

}  // namespace loadstone::onnx
