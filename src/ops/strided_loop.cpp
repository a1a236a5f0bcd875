#include "ops/strided_loop.h"

#include "base/arithmetic.h"

namespace loadstone {

template <size_t kMostViews>
BasicStridedLoop<kMostViews>::BasicStridedLoop(const Shape& shape, std::span<const Shape> strides)
    : views_(strides.size()) {
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    bool adjacent = !sizes_.empty();
    for (size_t view = 0; adjacent && view < views_; ++view) {
      adjacent = strides_[view].back() == strides[view][axis] * shape[axis];
    }
    if (!adjacent) sizes_.push_back(1);
    sizes_.back() *= shape[axis];
    for (size_t view = 0; view < views_; ++view) {
      if (!adjacent) strides_[view].push_back(0);
      strides_[view].back() = strides[view][axis];
    }
  }
  if (!sizes_.empty()) return;
  sizes_.push_back(1);
  for (size_t view = 0; view < views_; ++view) strides_[view].push_back(1);
}

template <size_t kMostViews>
void BasicStridedLoop<kMostViews>::for_each_run(const Threads& threads, int64_t cost,
                                                FunctionRef<void(const Offsets&, int64_t)> body) const {
  threads.for_ranges(sizes_.element_count(), cost, [&](int64_t first, int64_t last) {
    Shape position = Shape::filled(sizes_.rank(), 0);
    Offsets offsets{};
    const auto advance = [&](int64_t axis, int64_t distance) {
      position[axis] += distance;
      for (size_t view = 0; view < views_; ++view) offsets[view] += distance * strides_[view][axis];
    };
    const int64_t inner = sizes_.rank() - 1;
    for (int64_t axis = inner, rest = first; rest > 0; rest /= sizes_[axis--]) advance(axis, rest % sizes_[axis]);

    while (true) {
      const int64_t length = std::min(last - first, sizes_[inner] - position[inner]);
      body(offsets, length);
      first += length;
      if (first == last) return;
      if (position[inner] != 0) advance(inner, -position[inner]);
      int64_t axis = inner - 1;
      for (; position[axis] + 1 == sizes_[axis]; --axis) advance(axis, -position[axis]);
      advance(axis, 1);
    }
  });
}

template <size_t kMostViews>
void BasicStridedLoop<kMostViews>::for_each_block(const Threads& threads, int64_t cost, int64_t most,
                                                  FunctionRef<void(const Block&)> body) const {
  if (sizes_.element_count() == 0) return;
  // Where a view's elements lie apart, each is a row of its own.
  const bool adjacent =
      std::all_of(strides_.begin(), strides_.begin() + views_, [](const Shape& own) { return own.back() <= 1; });
  const int64_t row_axis = sizes_.rank() - (adjacent ? 2 : 1);
  const int64_t length = adjacent ? sizes_.back() : 1;
  const int64_t height = row_axis >= 0 ? sizes_[row_axis] : 1;
  const int64_t rows = std::max<int64_t>(most / length, 1);
  const int64_t pieces = ceil_div(length, most);
  const int64_t bands = ceil_div(height, rows);
  const int64_t planes = sizes_.product(0, std::max<int64_t>(row_axis, 0));
  threads.for_ranges(planes * bands * pieces, cost * std::min(most, height * length), [&](int64_t first, int64_t last) {
    Block block;
    for (size_t view = 0; view < views_; ++view) {
      block.row_steps[view] = row_axis >= 0 ? strides_[view][row_axis] : 0;
      block.steps[view] = adjacent ? strides_[view].back() : 1;
    }
    for (int64_t number = first; number < last; ++number) {
      const int64_t column = number % pieces * most;
      const int64_t row = number / pieces % bands * rows;
      block.rows = std::min(rows, height - row);
      block.count = std::min(most, length - column);
      for (size_t view = 0; view < views_; ++view)
        block.offsets[view] = row * block.row_steps[view] + column * block.steps[view];
      for (int64_t axis = row_axis - 1, rest = number / pieces / bands; rest > 0; rest /= sizes_[axis--]) {
        for (size_t view = 0; view < views_; ++view) block.offsets[view] += rest % sizes_[axis] * strides_[view][axis];
      }
      body(block);
    }
  });
}

template class BasicStridedLoop<4>;
template class BasicStridedLoop<kMostWideViews>;

}  // namespace loadstone
