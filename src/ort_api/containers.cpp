// Sequences and maps. A map reads as two values: its keys, sorted, and its values.

#include <numeric>

#include "base/copy.h"
#include "ort_api/arguments.h"
#include "ort_api/table.h"
#include "ort_api/types.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

constexpr size_t kPartsOfMap = 2;

// Of the first of each key.
template <class Key>
std::vector<int64_t> sorted_positions(std::span<const Key> keys) {
  std::vector<int64_t> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto key_at = [&](int64_t position) -> const Key& { return keys[position]; };
  std::ranges::stable_sort(positions, {}, key_at);
  positions.erase(std::ranges::unique(positions, {}, key_at).begin(), positions.end());
  return positions;
}

Tensor elements_at(const Tensor& tensor, std::span<const int64_t> positions) {
  Tensor chosen(tensor.type(), {std::ssize(positions)});
  const int64_t bytes = bits_of(tensor.type()) / 8;
  for (int64_t i = 0; i < chosen.size(); ++i)
    copy_elements(tensor.type(), tensor.data() + positions[i] * bytes, chosen.data() + i * bytes, 1);
  return chosen;
}

Map make_map(std::span<const ValueHandle* const> parts) {
  if (parts.size() != kPartsOfMap)
    fail_argument("a map is made of 2 tensors, keys and values, not of {}.", parts.size());
  const Tensor keys = parts[0]->value.tensor().clone();  // The copy is aligned, whatever the caller's memory.
  const Tensor values = parts[1]->on_host();
  if (keys.type() != ElementType::Int64 && keys.type() != ElementType::String)
    fail_argument("the keys of a map are {}, and must be int64 or string.", keys.type());
  if (bits_of(values.type()) < 8) fail_argument("the values of a map cannot be {}.", values.type());
  if (keys.size() != values.size()) fail_argument("a map has the keys {}, but the values {}.", keys, values);
  const std::vector<int64_t> positions = keys.type() == ElementType::Int64
                                             ? sorted_positions(keys.elements<int64_t>())
                                             : sorted_positions(keys.elements<std::string>());
  return {elements_at(keys, positions), elements_at(values, positions)};
}

Sequence make_sequence(std::span<const ValueHandle* const> items) {
  if (items.empty()) fail_argument("a sequence needs at least one item, which gives it its type.");
  const auto item_type = [](const Value& value) {
    ValueType type = type_of(value);
    type.shape.reset();
    return to_string(type);
  };
  const Value& first = items[0]->value;
  if (!first.is_tensor() && first.kind() != Value::Kind::Map)
    fail_argument("the items of a sequence must be tensors or maps, but the first is {}.", first);
  const std::string first_type = item_type(first);
  Sequence sequence;
  for (const ValueHandle* item : items) {
    if (item_type(item->value) != first_type) {
      fail_argument("the items of a sequence must have one type, but the first is {} and another is {}.", first_type,
                    item_type(item->value));
    }
    sequence.items.push_back(item->value.is_tensor() ? Value(item->on_host()) : item->value);
  }
  return sequence;
}

size_t count_parts(const Value& value) {
  if (value.kind() == Value::Kind::Map) return kPartsOfMap;
  if (value.kind() != Value::Kind::Sequence) fail_argument("the value is {}, not a sequence or a map.", value);
  return value.sequence().items.size();
}

}  // namespace

void add_container_functions(Table& table) {
  table.add<Slot::CreateValue>([](const ValueHandle* const* items, size_t count, OnnxType type) {
    if (type == OnnxType::Map) return make_handle(make_map(pointers_of(items, count, "values")));
    if (type == OnnxType::Sequence) return make_handle(make_sequence(pointers_of(items, count, "values")));
    fail_argument("CreateValue makes a sequence or a map, not ONNXType {}.", static_cast<int>(type));
  });
  table.add<Slot::GetValueCount>([](const ValueHandle& handle) { return count_parts(handle.value); });
  table.add<Slot::GetValue>([](const ValueHandle& handle, int index, Allocator& allocator) {
    const Value& value = handle.value;
    if (index < 0) fail_argument("index {} is negative.", index);
    check_index(static_cast<size_t>(index), count_parts(value), "parts of the value");
    if (value.kind() == Value::Kind::Map)
      return make_handle(copy_with(allocator, index == 0 ? value.map().keys : value.map().values));
    const Value& item = value.sequence().items[index];
    return make_handle(item.is_tensor() ? copy_with(allocator, item.tensor()) : item);
  });
}

}  // namespace loadstone::ort_api
