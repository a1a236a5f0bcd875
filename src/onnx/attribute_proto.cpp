#include "onnx/attribute_proto.h"

#include <cstring>

#include "onnx/fields.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// The value of an attribute that gives its kind and nothing else, as writers do for zero and for empty lists.
std::optional<Attribute> empty_attribute(int64_t kind) {
  switch (kind) {
    case 1: return 0.0F;
    case 2: return int64_t{0};
    case 3: return std::string();
    case 6: return std::vector<float>();
    case 7: return Shape();
    case 8:
    // Lists of tensors, graphs, sparse tensors and types. No operator takes one, but its name is still checked.
    case 9:
    case 10:
    case 12:
    case 14: return std::vector<std::string>();
    default: return std::nullopt;
  }
}

template <class List>
List& list_in(std::optional<Attribute>& attribute) {
  if (!attribute || !std::holds_alternative<List>(*attribute)) attribute = List();
  return std::get<List>(*attribute);
}

AttributeKind put(std::string& message, int64_t value) {
  write_integer_field(message, kAttributeInteger, value);
  return AttributeKind::Integer;
}
AttributeKind put(std::string& message, float value) {
  write_real_field(message, kAttributeFloat, value);
  return AttributeKind::Float;
}
AttributeKind put(std::string& message, const std::string& value) {
  write_bytes_field(message, kAttributeString, value);
  return AttributeKind::String;
}
AttributeKind put(std::string& message, const Shape& values) {
  for (const int64_t value : values) write_integer_field(message, kAttributeIntegers, value);
  return AttributeKind::Integers;
}
AttributeKind put(std::string& message, const std::vector<float>& values) {
  for (const float value : values) write_real_field(message, kAttributeFloats, value);
  return AttributeKind::Floats;
}
AttributeKind put(std::string& message, const std::vector<std::string>& values) {
  for (const std::string& value : values) write_bytes_field(message, kAttributeStrings, value);
  return AttributeKind::Strings;
}
AttributeKind put(std::string& message, const ValueType& type) {
  write_bytes_field(message, kAttributeTypeProto, write_type(type));
  return AttributeKind::Type;
}
AttributeKind put(std::string& message, const ConstantHandle& value) {
  write_bytes_field(message, kAttributeTensor, write_tensor("", value->tensor()));
  return AttributeKind::Tensor;
}

std::string with_name_and_kind(std::string content, std::string_view name, AttributeKind kind) {
  write_bytes_field(content, kAttributeName, name);
  write_integer_field(content, kAttributeKind, static_cast<int64_t>(kind));
  return content;
}

}  // namespace

AttributeProto read_attribute(Bytes message, Source& source) {
  AttributeProto attribute;
  std::optional<Attribute>& value = attribute.value;
  int64_t kind = 0;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case kAttributeName: attribute.name = field.text(); break;
      case kAttributeReference: attribute.reference = field.text(); break;
      case kAttributeKind: kind = field.integer(); break;
      case kAttributeFloat: value = field.real(); break;
      case kAttributeInteger: value = field.integer(); break;
      case kAttributeString: value = std::string(field.text()); break;
      case kAttributeTensor: value = read_tensor(field.bytes(), source).constant; break;
      case kAttributeSparseTensor: value = read_sparse_tensor(field.bytes(), source).constant; break;
      case kAttributeTypeProto: value = read_type(field.bytes()); break;
      case kAttributeGraph: attribute.graph = field.bytes(); break;
      case kAttributeStrings: list_in<std::vector<std::string>>(value).emplace_back(field.text()); break;
      case kAttributeIntegers:
        field.for_each_integer([&](int64_t integer) { list_in<Shape>(value).push_back(integer); });
        break;
      case kAttributeFloats:
        for (Bytes rest = field.fixed_values(WireType::Fixed32); !rest.empty(); rest = rest.subspan(sizeof(float))) {
          std::memcpy(&list_in<std::vector<float>>(value).emplace_back(), rest.data(), sizeof(float));
        }
        break;
      default: break;
    }
  });
  if (!value && !attribute.graph) value = empty_attribute(kind);
  if (attribute.graph || !attribute.reference.empty()) value.reset();
  return attribute;
}

AttributeProto read_attribute_links(Bytes message) {
  AttributeProto attribute;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == kAttributeReference) attribute.reference = field.text();
    if (field.number() == kAttributeGraph) attribute.graph = field.bytes();
  });
  return attribute;
}

std::string write_attribute(std::string_view name, const Attribute& value) {
  std::string content;
  const AttributeKind kind = std::visit([&](const auto& held) { return put(content, held); }, value);
  return with_name_and_kind(std::move(content), name, kind);
}

std::string write_tensor_attribute(std::string_view name, std::string_view tensor) {
  std::string content;
  write_bytes_field(content, kAttributeTensor, tensor);
  return with_name_and_kind(std::move(content), name, AttributeKind::Tensor);
}

std::string write_graph_attribute(std::string_view name, std::string_view graph) {
  std::string content;
  write_bytes_field(content, kAttributeGraph, graph);
  return with_name_and_kind(std::move(content), name, AttributeKind::Graph);
}

}  // namespace loadstone::onnx
