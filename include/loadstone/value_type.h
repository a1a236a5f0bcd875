#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loadstone/element_type.h"
#include "loadstone/export.h"

namespace loadstone {

// An axis as a model declares it: a fixed size, a name, or neither.
struct Dimension {
  int64_t size = -1;
  std::string name;
  std::string denotation;  // What it stands for, such as "DATA_BATCH".

  bool is_fixed() const { return size >= 0; }
};

// The type that a model declares for a value.
struct ValueType {
  enum class Kind { Unknown, Tensor, Sequence, Map, Optional, Sparse };

  Kind kind = Kind::Unknown;
  ElementType element = ElementType::Undefined;  // Of a tensor's elements, or a map's keys.
  std::optional<std::vector<Dimension>> shape;   // Of a tensor, when its rank is declared.
  std::shared_ptr<const ValueType> inner;        // Of a sequence's items, a map's values or an optional's content.
  std::string denotation;                        // What it stands for, such as "IMAGE".
};

struct ValueInfo {
  std::string name;
  ValueType type;
};

// "int64[batch,128]", "sequence<map<int64,float32[]>>" and so on.
LOADSTONE_API std::string to_string(const ValueType& type);

}  // namespace loadstone
