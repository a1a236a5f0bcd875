#pragma once

#include <span>
#include <string>

#include "loadstone/tensor.h"

namespace loadstone::cli {

struct Difference {
  // What no tolerance excuses: another type or shape, or other integers or strings. Empty if there is nothing such.
  std::string mismatch;
  double absolute = 0;
  // Each element's is relative to the size of theirs plus the root mean square of their tensor, so that elements near
  // zero do not decide. It is infinite where only one side is NaN or infinite.
  double relative = 0;

  bool agrees(double tolerance) const { return mismatch.empty() && relative <= tolerance; }
};

// The largest between the tensors of one output.
Difference difference_of(std::span<const Tensor> ours, std::span<const Tensor> theirs);

}  // namespace loadstone::cli
