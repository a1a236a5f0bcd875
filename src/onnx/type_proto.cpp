#include "onnx/type_proto.h"

#include "base/format.h"
#include "base/limits.h"

namespace loadstone::onnx {
namespace {

// The standard's deepest type is an optional sequence of maps of tensors.
constexpr int kDeepestType = 16;

enum TypeField : uint32_t { kTypeTensor = 1, kTypeSequence = 4, kTypeMap = 5, kTypeDenotation = 6, kTypeOptional = 9 };

ElementType read_element_type(const Field& field) {
  if (field.integer() == 0) return ElementType::Undefined;
  const std::optional<ElementType> type = element_type_from_onnx(field.integer());
  if (!type)
    fail_graph("a value has element type number {}, which the ONNX standard does not define.", field.integer());
  return *type;
}

std::vector<Dimension> read_dimensions(Bytes message) {
  std::vector<Dimension> dimensions;
  for_each_field(message, [&](const Field& entry) {
    if (entry.number() != 1) return;
    if (std::ssize(dimensions) == limits::kRank)
      fail_graph("a value has more axes than the limit of {}.", limits::kRank);
    Dimension& dimension = dimensions.emplace_back();
    for_each_field(entry.bytes(), [&](const Field& field) {
      if (field.number() == 1) dimension.size = field.integer() >= 0 ? field.integer() : -1;
      if (field.number() == 2) dimension.name = field.text();
      if (field.number() == 3) dimension.denotation = field.text();
    });
  });
  return dimensions;
}

ValueType read_nested_type(Bytes message, int depth) {
  if (depth > kDeepestType) fail_graph("a value's type is nested more than {} deep.", kDeepestType);
  ValueType type;
  const auto read_inner = [&](const Field& field) {
    type.inner = std::make_shared<ValueType>(read_nested_type(field.bytes(), depth + 1));
  };
  for_each_field(message, [&](const Field& kind) {
    if (kind.number() == kTypeDenotation) {
      type.denotation = kind.text();
    } else if (kind.number() == kTypeTensor || kind.number() == kTypeMap) {
      type.kind = kind.number() == kTypeTensor ? ValueType::Kind::Tensor : ValueType::Kind::Map;
      for_each_field(kind.bytes(), [&](const Field& field) {
        if (field.number() == 1) type.element = read_element_type(field);
        if (field.number() == 2 && kind.number() == kTypeTensor) type.shape = read_dimensions(field.bytes());
        if (field.number() == 2 && kind.number() == kTypeMap) read_inner(field);
      });
    } else if (kind.number() == kTypeSequence || kind.number() == kTypeOptional) {
      type.kind = kind.number() == kTypeSequence ? ValueType::Kind::Sequence : ValueType::Kind::Optional;
      for_each_field(kind.bytes(), [&](const Field& field) {
        if (field.number() == 1) read_inner(field);
      });
    }
  });
  return type;
}

}  // namespace

ValueType read_type(Bytes message) { return read_nested_type(message, 0); }

ValueInfo read_value_info(Bytes message) {
  ValueInfo info;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) info.name = field.text();
    if (field.number() == 2) info.type = read_type(field.bytes());
  });
  return info;
}

}  // namespace loadstone::onnx
