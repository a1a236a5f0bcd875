#include "session/results.h"

#include <utility>

#include "base/block_size.h"
#include "base/copy.h"
#include "base/device.h"
#include "base/format.h"
#include "base/string_storage.h"

namespace loadstone {
namespace {

// A slice would keep its whole parent alive. The allowance is what a recycled block may waste.
bool has_own_memory(const Tensor& tensor) {
  const std::shared_ptr<void>& owner = tensor.storage().owner;
  if (owner.use_count() != 1) return false;
  if (tensor.type() == ElementType::String) return std::cmp_equal(string_count_of(owner), tensor.size());
  return block_size_of(owner) <= tensor.byte_size() + tensor.byte_size() / 4;
}

Tensor unshared_tensor(const Tensor& tensor) { return has_own_memory(tensor) ? tensor : tensor.clone(); }

// For a value that something else holds, and will drop.
Value unshared_item(const Value& value) {
  if (value.is_tensor()) return unshared_tensor(value.tensor());
  if (value.kind() == Value::Kind::Map)
    return Map{unshared_tensor(value.map().keys), unshared_tensor(value.map().values)};
  if (value.is_none()) return value;
  Sequence sequence;
  for (const Value& item : value.sequence().items) sequence.items.push_back(unshared_item(item));
  return sequence;
}

}  // namespace

Value unshared(Value value) {
  if (value.is_tensor() && has_own_memory(value.tensor())) return value;
  return unshared_item(value);
}

bool overlaps_any(const Tensor& tensor, std::span<const Value> values) {
  const auto overlaps = [&](const Tensor& other) {
    if (other.storage().device != nullptr) return false;
    const std::less<> before;
    return before(tensor.data(), other.data() + other.byte_size()) &&
           before(other.data(), tensor.data() + tensor.byte_size());
  };
  return std::ranges::any_of(values, [&](const Value& value) {
    if (value.kind() == Value::Kind::Sequence) return overlaps_any(tensor, value.sequence().items);
    if (value.kind() == Value::Kind::Map) return overlaps(value.map().keys) || overlaps(value.map().values);
    return value.is_tensor() && overlaps(value.tensor());
  });
}

void deliver(const Value& result, NamedValue& output) {
  Tensor& target = output.value.tensor();
  if (!result.is_tensor() || result.tensor().type() != target.type() || result.tensor().shape() != target.shape()) {
    fail_argument("output {} is {}, but the tensor given for it is {}. Give one of that type and shape, or none.",
                  in_quotes(output.name), result, target);
  }
  if (const Device* device = target.storage().device) return device->upload(result.tensor(), target);
  copy_tensor(result.tensor(), target);
}

}  // namespace loadstone
