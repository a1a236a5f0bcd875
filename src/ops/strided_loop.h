#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "loadstone/shape.h"

namespace loadstone {

// Walks up to four strided views of one shape together, in runs that are as long as their layouts allow.
class StridedLoop {
 public:
  static constexpr size_t kMostViews = 4;
  using Offsets = std::array<int64_t, kMostViews>;

  StridedLoop(const Shape& shape, std::initializer_list<Shape> strides);

  // What is left after dropping the axes of size 1 and joining those that every view has adjacent. Never empty.
  const Shape& sizes() const { return sizes_; }
  const Shape& strides(size_t view) const { return strides_[view]; }

  // The step between a run's elements.
  int64_t step(size_t view) const { return strides_[view].back(); }

  // Calls body(offset of each view, length of the run). `cost` is that of one element, as Threads counts it.
  void for_each_run(const Threads& threads, int64_t cost, FunctionRef<void(const Offsets&, int64_t)> body) const;

 private:
  size_t views_;
  Shape sizes_;
  std::array<Shape, kMostViews> strides_;
};

}  // namespace loadstone
