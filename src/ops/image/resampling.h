// Which input elements each output position of one axis of a Resize is made of.
#pragma once

#include <vector>

#include "graph/attributes.h"

namespace loadstone {

struct ResizedAxis {
  int64_t input;
  int64_t output;
  std::optional<float> scale;  // Empty if the sizes alone decide.
  double start = 0;            // Of the region of interest, as shares of the axis.
  double end = 1;
};

struct AxisTaps {
  int64_t per_output = 1;
  std::vector<int64_t> indices;
  std::vector<double> weights;
  std::vector<int64_t> outside;  // The positions that take the extrapolation value.
};

class Resampling {
 public:
  explicit Resampling(const Attributes& attributes);

  bool is_nearest() const { return mode_ == Mode::Nearest; }
  bool crops() const { return mapping_ == Mapping::Crop; }

  // Both sizes are at least 1.
  AxisTaps taps_of(const ResizedAxis& axis) const;

 private:
  enum class Mode { Nearest, Linear, Cubic };
  enum class Mapping { HalfPixel, Symmetric, Pytorch, Corners, Asymmetric, Crop, TensorFlowNearest };
  enum class Rounding { HalfDown, HalfUp, Down, Up, ByDirection };

  double source_of(const ResizedAxis& axis, int64_t position) const;
  double rounded(double source, const ResizedAxis& axis) const;
  double weight_at(double distance) const;

  Mode mode_;
  Mapping mapping_;
  Rounding rounding_;
  bool antialias_;
  bool exclude_outside_;
  double cubic_coefficient_;
};

// Keys's cubic filter with this coefficient.
double cubic_weight(double distance, double coefficient);

}  // namespace loadstone
