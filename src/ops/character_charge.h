#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "base/memory_budget.h"
#include "loadstone/tensor.h"

namespace loadstone {

// Counts characters against the memory cap before they are copied, since a node may repeat one long string beyond any
// memory. It must end before the node does, whose results are then counted.
class CharacterCharge {
 public:
  static bool applies_to(const Tensor& tensor) { return tensor.type() == ElementType::String && memory_is_capped(); }

  void add(std::span<const std::string> strings, int64_t copies = 1) {
    double characters = 0;
    for (const std::string& text : strings) characters += static_cast<double>(text.size());
    constexpr size_t kBeyondAnyMemory = SIZE_MAX / 4 + 1;
    charge_.add(static_cast<size_t>(std::min(characters * static_cast<double>(copies), double{kBeyondAnyMemory})));
  }

  // For a tensor of any type.
  void add_whole(const Tensor& tensor, int64_t copies = 1) {
    if (applies_to(tensor)) add(tensor.elements<std::string>(), copies);
  }

  // For `count` elements of a tensor of strings.
  void add_part(const Tensor& tensor, int64_t first, int64_t count) {
    add({tensor.data<std::string>() + first, static_cast<size_t>(count)});
  }

 private:
  MemoryCharge charge_;
};

}  // namespace loadstone
