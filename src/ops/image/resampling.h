// Which input elements each output position of one axis of a Resize is made of.
#pragma once

#include "graph/attributes.h"
#include "ops/scratch.h"

namespace loadstone {

struct ResizedAxis {
  int64_t input;
  int64_t output;
  std::optional<float> scale;  // Empty if the sizes alone decide.
  float start = 0;             // Of the region of interest, as shares of the axis.
  float end = 1;
};

struct AxisTaps {
  int64_t per_output = 1;
  int64_t* indices = nullptr;
  double* weights = nullptr;
  int64_t* outside = nullptr;  // The positions that take the extrapolation value.
  int64_t outside_count = 0;
};

class Resampling {
 public:
  explicit Resampling(const Attributes& attributes);

  bool is_nearest() const { return mode_ == Mode::Nearest; }
  bool is_plain_linear() const { return mode_ == Mode::Linear && !antialias_; }
  bool crops() const { return mapping_ == Mapping::Crop; }

  // Both sizes are at least 1.
  AxisTaps take_taps(const ResizedAxis& axis, Scratch& scratch) const;
  void fill_taps(const ResizedAxis& axis, AxisTaps& taps) const;

 private:
  enum class Mode { Nearest, Linear, Cubic };
  enum class Mapping { HalfPixel, Symmetric, Pytorch, Corners, Asymmetric, Crop, TensorFlowNearest };
  enum class Rounding { HalfDown, HalfUp, Down, Up, ByDirection };

  double source_of(const ResizedAxis& axis, int64_t position) const;
  double rounded(double source, const ResizedAxis& axis) const;
  double squeeze_of(const ResizedAxis& axis) const;
  double reach_of(const ResizedAxis& axis) const;
  double weight_at(double distance) const;

  Mode mode_;
  Mapping mapping_;
  Rounding rounding_;
  bool antialias_;
  bool exclude_outside_;
  double cubic_coefficient_;
};

// Resize, as another device sees it.
class ResamplingOperator : public Operator {
 public:
  virtual const Resampling& resampling() const = 0;

  // Calls visit(axis, its new size, its taps) for each axis that changes, in the order in which to resample them.
  virtual void for_each_axis(const Operands& operands,
                             FunctionRef<void(int64_t, int64_t, const AxisTaps&)> visit) const = 0;
};

// Keys's cubic filter with this coefficient.
double cubic_weight(double distance, double coefficient);

}  // namespace loadstone
