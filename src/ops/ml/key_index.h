#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/attributes.h"

namespace loadstone {

// Whichever of these attributes has elements, as a vector. Throws if several have, or none is there.
Tensor one_list_of(const Attributes& attributes, std::initializer_list<std::string_view> names);

// Finds strings or numbers in a list. NaN finds NaN.
class KeyIndex {
 public:
  // Which position a key has that is listed twice.
  enum class Repeated : uint8_t { First, Last };

  explicit KeyIndex(Tensor keys, Repeated repeated = Repeated::Last);

  const Tensor& keys() const { return keys_; }
  bool holds_strings() const { return keys_.type() == ElementType::String; }

  // The number of keys stands for "not found". The queries are strings if the keys are, and otherwise numbers, which
  // are cast to the kind of the keys.
  std::vector<int64_t> positions_of(const Tensor& queries) const;

 private:
  template <class Visit>
  void for_each_spelling(const Tensor& values, const Visit& visit) const;

  Tensor keys_;
  std::unordered_map<std::string, int64_t> positions_;
};

}  // namespace loadstone
