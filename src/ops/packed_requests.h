// A batch whose requests lie one after the other, with no padding.
#pragma once

#include <algorithm>

#include "ops/shapes.h"

namespace loadstone {

class PackedRequests {
 public:
  // `ends` has a 0, and then the end of each request. Returns their number.
  static int64_t count_in(const Operands& operands, int ends) {
    require_rank(operands.input(ends, {ElementType::Int32}), "the cumulative lengths", 1);
    if (operands.input(ends).size() == 0) fail_argument("the cumulative lengths are empty, but must start with 0.");
    return operands.input(ends).size() - 1;
  }

  // Without `ends`, the requests are of one length. Throws unless they cover the tokens.
  PackedRequests(const Tensor* ends, int64_t count, int64_t tokens)
      : ends_(ends), length_(count > 0 ? tokens / count : 0) {
    if (first(0) != 0 || first(count) != tokens ||
        (ends != nullptr && !std::ranges::is_sorted(ends->elements<int32_t>())))
      fail_argument("the lengths of {} requests must not be negative, and must add up to the {} tokens.", count,
                    tokens);
  }

  int64_t first(int64_t request) const {
    return ends_ != nullptr ? ends_->data<int32_t>()[request] : request * length_;
  }
  int64_t length(int64_t request) const { return first(request + 1) - first(request); }

  // How many of its first tokens have their updates of the state recorded, for a caller who may take some back.
  int64_t captured(const Tensor* counts, int64_t request, int64_t capacity) const {
    if (counts == nullptr) return 0;
    return std::clamp<int64_t>(counts->data<int32_t>()[request], 0, std::min(capacity, length(request)));
  }

 private:
  const Tensor* ends_;
  int64_t length_;
};

// The attribute "state_update_capacity". The node must have that input if it is not 0, and only then.
inline int64_t update_capacity_of(const Node& node, size_t counts_input) {
  const int64_t capacity = node.attributes.bounded("state_update_capacity", 0, 0, 8);
  if ((capacity > 0) != (node.input(counts_input) != nullptr))
    fail_graph("it needs both state_update_capacity and capture_count, or neither.");
  return capacity;
}

}  // namespace loadstone
