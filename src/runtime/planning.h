// What planning is on every provider.
#pragma once

#include <unordered_set>

#include "ops/registry.h"

namespace loadstone {

// In place of the number of an input or output that is left out.
inline constexpr int kAbsent = -1;

// Enough for a caller that alternates between a few batch sizes.
inline constexpr size_t kPlansKept = 4;

// The nodes whose results depend only on shapes and constants.
std::unordered_set<const Node*> find_nodes_free_of_data(const Graph& graph, const Registry& registry);

inline bool has_layout_of(const Value& value, const Tensor& model) {
  return value.is_tensor() && value.tensor().type() == model.type() && value.tensor().shape() == model.shape();
}

// For host tensors of one type and shape.
bool has_same_elements(const Tensor& a, const Tensor& b);

}  // namespace loadstone
