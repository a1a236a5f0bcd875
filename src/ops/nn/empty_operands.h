// An empty tensor takes no memory, so nothing bounds its other axes, or the loops and offsets that follow from them.
#pragma once

#include <algorithm>

#include "base/format.h"
#include "graph/graph.h"

namespace loadstone {

// Throws if the shape is empty, and its other sizes multiply to more than INT32_MAX.
inline void require_modest_if_empty(const Shape& shape) {
  if (shape.element_count() > 0) return;
  int64_t others = 1;
  for (const int64_t size : shape) others *= std::max<int64_t>(size, 1);
  if (others > INT32_MAX)
    fail_argument("the shape {} is empty, but its other sizes multiply to more than the limit of {}.", shape,
                  INT32_MAX);
}

// Packing comes before any check of shapes, so it leaves empty weights to the run.
inline bool is_worth_packing(const Constant* weight) {
  return weight != nullptr && weight->shape().element_count() > 0;
}

}  // namespace loadstone
