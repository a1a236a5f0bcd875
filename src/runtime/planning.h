// What planning is on every provider.
#pragma once

#include <optional>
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

// The graph's inputs that one node alone reads, and updates into an output of the graph.
std::vector<CachePorts> find_caches(const Graph& graph, const Registry& registry);

// What a plan assumes about the elements of one input. By default, nothing.
class InputGuard {
 public:
  InputGuard() = default;
  // The plan holds for these elements. With `is_length`, it also holds for any other length that limit_to() allows.
  InputGuard(const Tensor& input, bool is_length) : elements_(input.clone()), capacity_(is_length ? INT64_MAX : -1) {}

  // Takes each reader's Planning::capacity().
  void limit_to(int64_t capacity) { capacity_ = std::min(capacity_, capacity); }

  // For a host tensor of the plan's type and shape.
  bool admits(const Tensor& input) const;

 private:
  std::optional<Tensor> elements_;
  int64_t capacity_ = -1;
};

}  // namespace loadstone
