#include "ops/ml/key_index.h"

#include <cmath>

#include "base/type_set.h"

namespace loadstone {

Tensor one_list_of(const Attributes& attributes, std::initializer_list<std::string_view> names) {
  Tensor found;
  bool is_ambiguous = false;
  for (const std::string_view name : names) {
    if (!attributes.has(name)) continue;
    Tensor list = attributes.tensor(name);
    is_ambiguous = is_ambiguous || (found.size() > 0 && list.size() > 0);
    if (found.size() == 0) found = std::move(list);
  }
  if (is_ambiguous || found.type() == ElementType::Undefined) {
    fail_graph("it needs exactly one of the attributes {}.", join_words({names.begin(), names.end()}));
  }
  found.reinterpret(found.type(), {found.size()});
  return found;
}

// Visits each value as a key of the hash table. A number's key is its eight bytes, with all NaNs and both zeros made
// equal.
template <class Visit>
void KeyIndex::for_each_hash_key(const Tensor& values, const Visit& visit) const {
  if (holds_strings()) {
    for (const std::string& text : values.elements<std::string>()) visit(text);
    return;
  }
  const bool is_real = kFloats.has(keys_.type());
  Tensor numbers = values.cast(is_real ? ElementType::Float64 : ElementType::Int64);
  for (int64_t i = 0; i < numbers.size(); ++i) {
    if (double* real = numbers.data<double>() + i; is_real) *real = std::isnan(*real) ? NAN : *real == 0 ? 0 : *real;
    visit(std::string(numbers.data<char>() + i * 8, 8));
  }
}

KeyIndex::KeyIndex(Tensor keys, Repeated repeated) : keys_(std::move(keys)) {
  int64_t position = 0;
  for_each_hash_key(keys_, [&](const std::string& key) {
    if (repeated == Repeated::Last || !positions_.contains(key)) positions_[key] = position;
    ++position;
  });
}

std::vector<int64_t> KeyIndex::positions_of(const Tensor& queries) const {
  std::vector<int64_t> positions;
  positions.reserve(static_cast<size_t>(queries.size()));
  for_each_hash_key(queries, [&](const std::string& query) {
    const auto found = positions_.find(query);
    positions.push_back(found != positions_.end() ? found->second : keys_.size());
  });
  return positions;
}

}  // namespace loadstone
