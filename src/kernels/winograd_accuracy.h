// When a result of Winograd's method is as good as the plain sum: within 1e-4 of the summed magnitudes of its terms.
//
// The method mixes all inputs of a tile, so an output's rounding error follows the whole tile, and not its own window.
// For one tile and filter, the error's standard deviation is a known multiple of the root of
//
//   squares = the sum over channels of (the inputs' squares) x (the taps' squares)
//
// while an output's terms add up to no less than the output itself, and no less than
//
//   least = the sum over channels of (the smallest window's summed magnitudes) x (the smallest tap's magnitude).
//
// Each of the two is one more plane to multiply. An output is safe if either lower bound covers the error, and is
// otherwise computed again as a plain sum. That takes in NaN, infinity, overflow, tiny numbers and windows of zeros.
#pragma once

#include "kernels/winograd_plan.h"

namespace loadstone::kernels {

// What the test needs to know of the filters. It is worked out once, and lies after them in their packed form.
class FilterFacts {
 public:
  // In floats, and whole cache lines. 0 for filters that the method never takes.
  static int64_t size(const KernelTable& kernels, const Filters& filters);
  static void write(const KernelTable& kernels, const Threads& threads, const Filters& filters, float* packed,
                    FloatFormat format);

  FilterFacts(const KernelTable& kernels, const Filters& filters, StoredFloats packed);

  // Not if a filter is whole numbers, whose plain sums are exact, or if they are so sparse that many outputs would be
  // unsafe.
  bool suit_winograd() const;

  // Each has a value for each filter: what scales it to a norm of about 1, and its part of TileBounds.
  const float* scales() const { return data_; }
  const float* factors() const { return data_ + stride_; }

 private:
  const float* data_;
  int64_t stride_;
  int64_t count_;
};

// InputSummary's gains for one side of a tile: the most variance that each of its inputs gives any output.
const float* error_gains(const TileSide& side);

// TileBounds' factor.
float safety_factor(const WinogradPlan& plan, const WinogradPlanes& planes);

}  // namespace loadstone::kernels
