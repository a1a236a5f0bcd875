#pragma once

#include "ops/shapes.h"

namespace loadstone {

// A tensor as lines along one axis.
struct Lines {
  int64_t axis;
  int64_t count;
  int64_t length;
  int64_t step;  // Between a line's elements.

  Lines(const Shape& shape, int64_t given_axis)
      : axis(normalize_axis(given_axis, shape.rank())),
        count(shape.product(0, axis) * shape.product(axis + 1, shape.rank())),
        length(shape[axis]),
        step(shape.product(axis + 1, shape.rank())) {}

  // The offset of a line's first element, in a tensor like this one whose lines have `line_length`.
  int64_t start(int64_t line, int64_t line_length) const { return line / step * line_length * step + line % step; }
  int64_t start(int64_t line) const { return start(line, length); }
};

}  // namespace loadstone
