#include "loadstone/value.h"

#include "base/format.h"
#include "base/sparse.h"

namespace loadstone {

Value::Value(Sequence sequence)
    : kind_(Kind::Sequence), container_(std::make_shared<const Sequence>(std::move(sequence))) {}

Value::Value(Map map) : kind_(Kind::Map) {
  if (map.keys.rank() != 1 || map.keys.shape() != map.values.shape()) {
    fail_argument("a map has keys of {} and values of {}, but needs two vectors of one length.", map.keys, map.values);
  }
  container_ = std::make_shared<const Map>(std::move(map));
}

Value::Value(SparseTensor sparse) : kind_(Kind::Sparse) {
  for (Tensor* part : {&sparse.indices, &sparse.row_starts}) {
    if (part->type() == ElementType::Undefined) *part = Tensor(ElementType::Int64, {0});
  }
  require_fitting_parts(sparse);
  container_ = std::make_shared<const SparseTensor>(std::move(sparse));
}

const SparseTensor& Value::sparse() const {
  require(Kind::Sparse);
  return *static_cast<const SparseTensor*>(container_.get());
}

const Sequence& Value::sequence() const {
  require(Kind::Sequence);
  return *static_cast<const Sequence*>(container_.get());
}

const Map& Value::map() const {
  require(Kind::Map);
  return *static_cast<const Map*>(container_.get());
}

void Value::fail_kind(Kind expected) const {
  fail_argument("a value is {}, but must be a {}.", *this,
                expected == Kind::Tensor   ? "tensor"
                : expected == Kind::Map    ? "map"
                : expected == Kind::Sparse ? "sparse tensor"
                                           : "sequence");
}

std::string to_string(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Tensor: return to_string(value.tensor());
    case Value::Kind::Sequence: return message("a sequence of length {}", value.sequence().items.size());
    case Value::Kind::Map: return message("a map from {} to {}", value.map().keys.type(), value.map().values.type());
    case Value::Kind::Sparse: return message("a sparse {}{}", value.sparse().values.type(), value.sparse().shape);
    case Value::Kind::None: break;
  }
  return "none";
}

}  // namespace loadstone
