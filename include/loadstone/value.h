#pragma once

#include <memory>
#include <string>
#include <vector>

#include "loadstone/export.h"
#include "loadstone/tensor.h"

namespace loadstone {

class Value;

struct Sequence {
  std::vector<Value> items;
};

// Two vectors of one length. Maps that a model returns have their keys sorted.
struct Map {
  Tensor keys;
  Tensor values;
};

// What a model takes or gives. An optional is the value that it holds, or None when it is empty.
// Copying a Value copies a handle.
class LOADSTONE_API Value {
 public:
  enum class Kind { None, Tensor, Sequence, Map };

  Value() = default;
  Value(Tensor tensor) : kind_(Kind::Tensor), tensor_(std::move(tensor)) {}
  Value(Sequence sequence);
  Value(Map map);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind() == Kind::None; }
  bool is_tensor() const { return kind() == Kind::Tensor; }

  // Each throws if the value is of another kind.
  const Tensor& tensor() const {
    require(Kind::Tensor);
    return tensor_;
  }
  Tensor& tensor() {
    require(Kind::Tensor);
    return tensor_;
  }
  const Sequence& sequence() const;
  const Map& map() const;

 private:
  void require(Kind kind) const {
    if (kind != kind_) fail_kind(kind);
  }
  [[noreturn]] void fail_kind(Kind expected) const;

  Kind kind_ = Kind::None;
  Tensor tensor_;
  std::shared_ptr<const void> container_;  // A Sequence or a Map.
};

struct NamedValue {
  std::string name;
  Value value;
};

// "float32[1,128]", "a sequence of 3 items" and so on.
LOADSTONE_API std::string to_string(const Value& value);

}  // namespace loadstone
