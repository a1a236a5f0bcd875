#pragma once

#include "kernels/typed_table.h"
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

  // Calls body(first line, lines) for sets that lie evenly spaced. `cost` is that of an element.
  void for_each_set(const Threads& threads, const Tensor& x, int64_t cost,
                    FunctionRef<void(int64_t, const kernels::LineSet&)> body) const {
    threads.for_ranges(count, cost * length + 4, [&](int64_t line, int64_t last) {
      while (line < last) {
        const int64_t together = step == 1 ? last - line : std::min(last - line, step - line % step);
        body(line, {x.data() + start(line) * bits_of(x.type()) / 8, together, step == 1 ? length : 1, length, step});
        line += together;
      }
    });
  }
};

}  // namespace loadstone
