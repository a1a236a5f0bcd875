#include "ops/strided_loop.h"

namespace loadstone {

StridedLoop::StridedLoop(const Shape& shape, std::initializer_list<Shape> strides) : views_(strides.size()) {
  const Shape* given = strides.begin();
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    bool adjacent = !sizes_.empty();
    for (size_t view = 0; adjacent && view < views_; ++view) {
      adjacent = strides_[view].back() == given[view][axis] * shape[axis];
    }
    if (!adjacent) sizes_.push_back(1);
    sizes_.back() *= shape[axis];
    for (size_t view = 0; view < views_; ++view) {
      if (!adjacent) strides_[view].push_back(0);
      strides_[view].back() = given[view][axis];
    }
  }
  if (!sizes_.empty()) return;
  sizes_.push_back(1);
  for (size_t view = 0; view < views_; ++view) strides_[view].push_back(1);
}

void StridedLoop::for_each_run(const Threads& threads, int64_t cost,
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

}  // namespace loadstone
