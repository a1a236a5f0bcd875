#include "ops/image/resampling.h"

#include <cmath>

#include "base/convert.h"

namespace loadstone {
namespace {

// These two round to float32 where ONNX Runtime does, since the last bit decides which pixel is nearest, and whether a
// position at the edge is inside.

double symmetric_source(const ResizedAxis& axis, double x) {
  const auto input = static_cast<float>(axis.input);
  const float scale = axis.scale.value_or(1);
  const float offset = input / 2 * (1 - static_cast<float>(axis.output) / (scale * input));
  return static_cast<float>(offset + (x + 0.5) / scale - 0.5);
}

double cropped_source(const ResizedAxis& axis, int64_t position) {
  const auto last = static_cast<float>(axis.input - 1);
  if (axis.output == 1) return (axis.start + axis.end) / 2 * last;
  const float distance = static_cast<float>(position) * (axis.end - axis.start) * last;
  return axis.start * last + distance / static_cast<float>(axis.output - 1);
}

}  // namespace

Resampling::Resampling(const Attributes& attributes)
    : mode_(attributes.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
      mapping_(attributes.choice<Mapping>("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
      rounding_(attributes.choice<Rounding>("nearest_mode",
                                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"})),
      antialias_(attributes.flag("antialias", false)),
      exclude_outside_(attributes.bounded("exclude_outside", 0, 0, 1) == 1),
      cubic_coefficient_(attributes.real("cubic_coeff_a", -0.75F)) {}

double Resampling::source_of(const ResizedAxis& axis, int64_t position) const {
  const auto x = static_cast<double>(position);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  // A ratio of sizes is applied exactly, so that ties stay ties. A scale is a rounded number, such as 1/3: dividing in
  // its own precision gives the whole quotient that was meant.
  const auto unscaled = [&](double value) {
    if (!axis.scale) return value * input / output;
    return is_nearest() && value < 0x1p22 ? static_cast<float>(value) / *axis.scale : value / *axis.scale;
  };
  switch (mapping_) {
    case Mapping::Pytorch:
      if (axis.output == 1) return 0;
      [[fallthrough]];
    case Mapping::HalfPixel: return unscaled(x + 0.5) - 0.5;
    case Mapping::Symmetric:
      if (axis.scale && is_nearest()) return symmetric_source(axis, x);
      return (input - unscaled(output)) / 2 + unscaled(x + 0.5) - 0.5;
    case Mapping::Corners: return axis.output == 1 ? 0 : x * (input - 1) / (output - 1);
    case Mapping::Asymmetric: return unscaled(x);
    case Mapping::TensorFlowNearest: return unscaled(x + 0.5);
    case Mapping::Crop: break;
  }
  return cropped_source(axis, position);
}

double Resampling::rounded(double source, const ResizedAxis& axis) const {
  // A position that comes from rounded numbers may miss a tie by this much. ONNX Runtime allows the same.
  const double slack = axis.scale || crops() ? 1e-6 : 0;
  switch (rounding_) {
    case Rounding::HalfDown: return std::ceil(source - 0.5 - slack);
    case Rounding::HalfUp: return std::floor(source + 0.5 + slack);
    case Rounding::Down: return std::floor(source);
    case Rounding::Up: return std::ceil(source);
    case Rounding::ByDirection: break;
  }
  return axis.output < axis.input ? std::ceil(source) : std::floor(source);
}

double Resampling::weight_at(double distance) const {
  return mode_ == Mode::Cubic ? cubic_weight(distance, cubic_coefficient_) : std::max(1 - std::fabs(distance), 0.0);
}

// Antialiasing stretches the filter by the factor that the axis shrinks by.
double Resampling::squeeze_of(const ResizedAxis& axis) const {
  const double scale = axis.scale ? *axis.scale : static_cast<double>(axis.output) / static_cast<double>(axis.input);
  return antialias_ ? std::min(scale, 1.0) : 1;
}

double Resampling::reach_of(const ResizedAxis& axis) const { return (mode_ == Mode::Cubic ? 2 : 1) / squeeze_of(axis); }

AxisTaps Resampling::take_taps(const ResizedAxis& axis, Scratch& scratch) const {
  const int64_t per_output = is_nearest() ? 1 : convert_number<int64_t>(std::ceil(2 * reach_of(axis)));
  const int64_t count = checked_multiply(per_output, axis.output);
  return {per_output, scratch.take<int64_t>(count), scratch.take<double>(is_nearest() ? 0 : count),
          scratch.take<int64_t>(crops() ? axis.output : 0)};
}

void Resampling::fill_taps(const ResizedAxis& axis, AxisTaps& taps) const {
  const double squeeze = squeeze_of(axis);
  const double reach = reach_of(axis);
  const auto last = static_cast<double>(axis.input - 1);
  const auto clamped = [&](double index) { return convert_number<int64_t>(std::clamp(index, 0.0, last)); };

  for (int64_t position = 0; position < axis.output; ++position) {
    double source = source_of(axis, position);
    if (crops() && !(source >= 0 && source <= last)) {
      taps.outside[taps.outside_count++] = position;
      source = 0;
    }
    if (is_nearest()) {
      taps.indices[position] = clamped(rounded(source, axis));
      continue;
    }
    const std::span weights(taps.weights + position * taps.per_output, static_cast<size_t>(taps.per_output));
    double total = 0;
    for (int64_t tap = 0; tap < taps.per_output; ++tap) {
      const double index = std::floor(source - reach) + 1 + static_cast<double>(tap);
      const bool counts = !exclude_outside_ || (index >= 0 && index <= last);
      taps.indices[position * taps.per_output + tap] = clamped(index);
      total += weights[tap] = counts ? weight_at((index - source) * squeeze) : 0;
    }
    if (total == 0) continue;
    for (double& weight : weights) weight /= total;
  }
}

double cubic_weight(double distance, double coefficient) {
  const double x = std::fabs(distance);
  if (x <= 1) return ((coefficient + 2) * x - (coefficient + 3)) * x * x + 1;
  return x < 2 ? coefficient * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace loadstone
