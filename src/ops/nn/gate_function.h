#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/attributes.h"
#include "kernels/kernel_table.h"

namespace loadstone {

// One entry of a recurrent operator's "activations", with its parameters and the node's "clip".
class GateFunction {
 public:
  // One list like `defaults` for each direction, one after the other.
  static std::vector<GateFunction> parse(const Attributes& attributes, const std::vector<std::string>& defaults,
                                         int64_t directions);

  // Empty if it has no kernel.
  std::optional<kernels::Activation> activation() const {
    return plain_ == nullptr ? std::optional(activation_) : std::nullopt;
  }
  // Negative for none.
  float clip() const { return clip_; }

  // In place, for float and double.
  template <class T>
  void apply(T* values, int64_t count) const;

  template <class T>
  void apply_clipped(T* values, int64_t count) const {
    for (int64_t i = 0; clip_ >= 0 && i < count; ++i) values[i] = std::clamp<T>(values[i], -clip_, clip_);
    apply(values, count);
  }

 private:
  kernels::Activation activation_;
  double (*plain_)(double x, double alpha, double beta) = nullptr;  // For those that have no kernel.
  float clip_ = -1;                                                 // Negative for none.
};

}  // namespace loadstone
