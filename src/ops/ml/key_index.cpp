#include "ops/ml/key_index.h"

#include <algorithm>
#include <bit>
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

// A number's key is its eight bytes, with all NaNs and both zeros made equal.
Tensor KeyIndex::hash_keys_of(const Tensor& numbers) const {
  if (!kFloats.has(keys_.type())) return numbers.cast(ElementType::Int64);
  const Tensor reals = numbers.cast(ElementType::Float64);
  Tensor keys(ElementType::Int64, reals.shape());
  std::ranges::transform(reals.elements<double>(), keys.data<int64_t>(), [](double real) {
    return std::bit_cast<int64_t>(std::isnan(real) ? double{NAN} : real == 0 ? 0.0 : real);
  });
  return keys;
}

KeyIndex::KeyIndex(Tensor keys, Repeated repeated) : keys_(std::move(keys)) {
  const auto fill = [&]<class Key>(std::unordered_map<Key, int64_t>& positions, const Tensor& listed) {
    for (int64_t i = 0; i < listed.size(); ++i) {
      const auto entry = positions.try_emplace(listed.data<Key>()[i], i).first;
      if (repeated == Repeated::Last) entry->second = i;
    }
  };
  holds_strings() ? fill(strings_, keys_) : fill(numbers_, hash_keys_of(keys_));
}

std::vector<int64_t> KeyIndex::positions_of(const Tensor& queries) const {
  std::vector<int64_t> result(static_cast<size_t>(queries.size()));
  const auto find = [&]<class Key>(const std::unordered_map<Key, int64_t>& positions, const Tensor& wanted) {
    std::ranges::transform(wanted.elements<Key>(), result.begin(), [&](const Key& key) {
      const auto found = positions.find(key);
      return found != positions.end() ? found->second : keys_.size();
    });
  };
  holds_strings() ? find(strings_, queries) : find(numbers_, hash_keys_of(queries));
  return result;
}

}  // namespace loadstone
