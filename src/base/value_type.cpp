#include "loadstone/value_type.h"

#include "base/format.h"

namespace loadstone {
namespace {

std::string describe_dimensions(const std::vector<Dimension>& dimensions) {
  std::string text;
  for (const Dimension& dimension : dimensions) {
    if (!text.empty()) text += ',';
    if (dimension.is_fixed()) {
      text += message("{}", dimension.size);
    } else {
      text += dimension.name.empty() ? "?" : printable(dimension.name);
    }
  }
  return "[" + text + "]";
}

}  // namespace

std::string to_string(const ValueType& type) {
  const std::string inner = type.inner ? to_string(*type.inner) : "?";
  switch (type.kind) {
    case ValueType::Kind::Tensor:
      return message("{}{}", type.element, type.shape ? describe_dimensions(*type.shape) : "");
    case ValueType::Kind::Sparse:
      return message("sparse<{}>", ValueType{ValueType::Kind::Tensor, type.element, type.shape});
    case ValueType::Kind::Sequence: return message("sequence<{}>", inner);
    case ValueType::Kind::Map: return message("map<{},{}>", type.element, inner);
    case ValueType::Kind::Optional: return message("optional<{}>", inner);
    case ValueType::Kind::Unknown: break;
  }
  return "?";
}

}  // namespace loadstone
