#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "loadstone/shape.h"

namespace loadstone {

// Walks up to `kMostViews` strided views of one shape together, in runs that are as long as their layouts allow.
template <size_t kMostViews>
class BasicStridedLoop {
 public:
  using Offsets = std::array<int64_t, kMostViews>;

  // Some runs that follow each other in every view.
  struct Block {
    int64_t rows;
    int64_t count;
    Offsets offsets;
    Offsets row_steps;
    Offsets steps;  // Each is 0 or 1.
  };

  BasicStridedLoop(const Shape& shape, std::span<const Shape> strides);
  BasicStridedLoop(const Shape& shape, std::initializer_list<Shape> strides)
      : BasicStridedLoop(shape, std::span(strides.begin(), strides.size())) {}

  // What is left after dropping the axes of size 1 and joining those that every view has adjacent. Never empty.
  const Shape& sizes() const { return sizes_; }
  const Shape& strides(size_t view) const { return strides_[view]; }

  // The step between a run's elements.
  int64_t step(size_t view) const { return strides_[view].back(); }

  // Calls body(offset of each view, length of the run). `cost` is that of one element, as Threads counts it.
  void for_each_run(const Threads& threads, int64_t cost, FunctionRef<void(const Offsets&, int64_t)> body) const;

  // In blocks of at most `most` elements, so that short runs cost few calls. No stride may be negative.
  void for_each_block(const Threads& threads, int64_t cost, int64_t most, FunctionRef<void(const Block&)> body) const;

 private:
  size_t views_;
  Shape sizes_;
  std::array<Shape, kMostViews> strides_;
};

// The wide one is slower to set up.
inline constexpr size_t kMostWideViews = 10;
using StridedLoop = BasicStridedLoop<4>;
using WideStridedLoop = BasicStridedLoop<kMostWideViews>;

}  // namespace loadstone
