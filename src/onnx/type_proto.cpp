#include "onnx/type_proto.h"

#include "base/format.h"
#include "base/limits.h"

namespace loadstone::onnx {
namespace {

enum TypeField : uint32_t {
  kTypeTensor = 1,
  kTypeSequence = 4,
  kTypeMap = 5,
  kTypeDenotation = 6,
  kTypeSparse = 8,
  kTypeOptional = 9
};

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
    } else if (kind.number() == kTypeTensor || kind.number() == kTypeSparse || kind.number() == kTypeMap) {
      type.kind = kind.number() == kTypeTensor   ? ValueType::Kind::Tensor
                  : kind.number() == kTypeSparse ? ValueType::Kind::Sparse
                                                 : ValueType::Kind::Map;
      for_each_field(kind.bytes(), [&](const Field& field) {
        if (field.number() == 1) type.element = read_element_type(field);
        if (field.number() == 2 && kind.number() != kTypeMap) type.shape = read_dimensions(field.bytes());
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

std::string write_dimensions(const std::vector<Dimension>& dimensions) {
  std::string message;
  for (const Dimension& dimension : dimensions) {
    std::string entry;
    if (dimension.is_fixed()) {
      write_integer_field(entry, 1, dimension.size);
    } else if (!dimension.name.empty()) {
      write_bytes_field(entry, 2, dimension.name);
    }
    if (!dimension.denotation.empty()) write_bytes_field(entry, 3, dimension.denotation);
    write_bytes_field(message, 1, entry);
  }
  return message;
}

}  // namespace

std::string write_type(const ValueType& type) {
  using Kind = ValueType::Kind;
  if (type.kind == Kind::Unknown) return "";
  std::string content;
  const bool is_container = type.kind == Kind::Sequence || type.kind == Kind::Optional;
  if (!is_container) write_integer_field(content, 1, static_cast<int64_t>(type.element));
  if (type.shape) write_bytes_field(content, 2, write_dimensions(*type.shape));
  if (type.inner) write_bytes_field(content, is_container ? 1 : 2, write_type(*type.inner));
  std::string message;
  write_bytes_field(message,
                    type.kind == Kind::Tensor     ? kTypeTensor
                    : type.kind == Kind::Sequence ? kTypeSequence
                    : type.kind == Kind::Map      ? kTypeMap
                    : type.kind == Kind::Sparse   ? kTypeSparse
                                                  : kTypeOptional,
                    content);
  if (!type.denotation.empty()) write_bytes_field(message, kTypeDenotation, type.denotation);
  return message;
}

std::string write_value_info(std::string_view name, const ValueType& type) {
  std::string message;
  write_bytes_field(message, 1, name);
  if (type.kind != ValueType::Kind::Unknown) write_bytes_field(message, 2, write_type(type));
  return message;
}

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
