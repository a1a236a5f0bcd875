#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/attributes.h"

namespace loadstone {

// Returns the one of these attributes that has elements, as a vector. Throws if several have elements, or if none is
// present.
Tensor one_list_of(const Attributes& attributes, std::initializer_list<std::string_view> names);

// Finds strings or numbers in a list. NaN finds NaN.
class KeyIndex {
 public:
  // Chooses which position a key gets if it is listed more than once.
  enum class Repeated : uint8_t { First, Last };

  explicit KeyIndex(Tensor keys, Repeated repeated = Repeated::Last);

  const Tensor& keys() const { return keys_; }
  bool holds_strings() const { return keys_.type() == ElementType::String; }

  // Returns each query's position, or the number of keys if it is not found. The queries must be strings if the keys
  // are. Otherwise they are numbers, which are cast to float or integer to match the keys.
  std::vector<int64_t> positions_of(const Tensor& queries) const;

 private:
  Tensor hash_keys_of(const Tensor& numbers) const;

  Tensor keys_;
  // The positions, in one of the two.
  std::unordered_map<std::string, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

}  // namespace loadstone
