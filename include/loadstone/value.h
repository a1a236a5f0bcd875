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

// The elements of a tensor that are not zero. Indices are checked when an operator reads them.
struct SparseTensor {
  // The numbers are those of ONNX Runtime's OrtSparseFormat.
  enum class Format { Undefined = 0, Coo = 1, Csr = 2, Block = 4 };

  Format format = Format::Undefined;
  Shape shape;
  Tensor values;
  // For each value: with Coo its flat position or a row of its coordinates, and with Csr its column. Block has
  // int32[2, blocks].
  Tensor indices;
  // With Csr, the number of each row's first value, and then the count of values.
  Tensor row_starts;
};

// What a model takes or gives. An optional is the value that it holds, or None when it is empty.
// Copying a Value copies a handle.
class LOADSTONE_API Value {
 public:
  enum class Kind { None, Tensor, Sequence, Map, Sparse };

  Value() = default;
  Value(Tensor tensor) : kind_(Kind::Tensor), tensor_(std::move(tensor)) {}
  Value(Sequence sequence);
  Value(Map map);
  // Throws if its parts do not fit one another.
  Value(SparseTensor sparse);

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
  const SparseTensor& sparse() const;

 private:
  void require(Kind kind) const {
    if (kind != kind_) fail_kind(kind);
  }
  [[noreturn]] void fail_kind(Kind expected) const;

  Kind kind_ = Kind::None;
  Tensor tensor_;
  std::shared_ptr<const void> container_;  // A Sequence, a Map or a SparseTensor.
};

struct NamedValue {
  std::string name;
  Value value;
};

// "float32[1,128]", "a sequence of 3 items" and so on.
LOADSTONE_API std::string to_string(const Value& value);

}  // namespace loadstone
