#include "kernels/winograd_accuracy.h"

#include <algorithm>
#include <cmath>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/packing.h"
#include "loadstone/tensor.h"

namespace loadstone::kernels {
namespace {

// In place of a filter's factor.
constexpr float kUnsuited = -1;
// With a smaller filter, products would underflow where the test does not see it.
constexpr double kLeastNorm = 0x1p-60;

using Gains = std::array<float, kMostWinogradPoints>;

// Each point's product has a rounding error in proportion to its size, which the Output matrix carries on.
consteval Gains gains_of(int taps) {
  if (taps == 1) return {1, 1, 1, 1};
  const WinogradMatrix input = winograd_matrix(WinogradStep::Input, taps);
  const WinogradMatrix filter = winograd_matrix(WinogradStep::Filter, taps);
  const WinogradMatrix output = winograd_matrix(WinogradStep::Output, taps);
  Gains gains{};
  for (int from = 0; from < input.columns; ++from) {
    for (int to = 0; to < output.rows; ++to) {
      float variance = 0;
      for (int point = 0; point < input.rows; ++point) {
        for (int tap = 0; tap < taps; ++tap) {
          const float gain = input.at[point][from] * filter.at[point][tap] * output.at[to][point];
          variance += gain * gain / static_cast<float>(taps);
        }
      }
      gains[from] = std::max(gains[from], variance);
    }
  }
  return gains;
}

int64_t matrix_size(const KernelTable& kernels, const Filters& filters, FloatFormat format) {
  return float32_room(packed_size(kernels, filters.taps * filters.inputs_per_group, filters.outputs_per_group), format);
}

int64_t row_size(const Filters& filters) {
  return round_up<int64_t>(filters.outputs_per_group, kAlignment / sizeof(float));
}

// One panel of the packed filters: [taps][channels][width].
struct FilterPanel {
  const float* data;
  int64_t taps;
  int64_t channels;
  int64_t width;

  float at(int64_t tap, int64_t channel, int64_t column) const {
    return data[(tap * channels + channel) * width + column];
  }

  // Eighths and the like count too, since they keep the sums of small integers just as exact.
  bool is_whole(int64_t column) const {
    for (int64_t step = 0; step < taps * channels; ++step) {
      if (const float scaled = data[step * width + column] * 256; scaled != std::trunc(scaled)) return false;
    }
    return true;
  }

  // A trained filter's smallest tap is a few hundredths of its norm in a channel, or more. This only saves time, so a
  // sample of the channels will do.
  bool is_sparse(int64_t column) const {
    constexpr int64_t kSamples = 16;
    double smallest = 0;
    double largest = 0;
    for (int64_t channel = 0; channel < channels; channel += ceil_div(channels, kSamples)) {
      float low = INFINITY;
      float high = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        low = std::min(low, std::fabs(at(tap, channel, column)));
        high = std::max(high, std::fabs(at(tap, channel, column)));
      }
      smallest += low;
      largest += high;
    }
    return smallest < largest / 1000;
  }
};

// Where neighbouring channels have weights of one sign, the partial sums grow with their count and not with its root,
// and the rounding errors with them. So a filter's factor is its norm, or the size of its running sums if that is more.
// Far beyond what trained filters reach, the terms are nearly equal and all round one way, so it grows faster still.
void write_facts(const KernelTable& kernels, const FilterPanel& panel, float* scales, float* factors) {
  constexpr int64_t kChannelsPerSample = 8;
  constexpr std::array<float, kWidestPanel> kZeros{};
  std::array<double, kWidestPanel> squares{};
  std::array<double, kWidestPanel> running_squares{};
  for (int64_t tap = 0; tap < panel.taps; ++tap) {
    std::array<double, kWidestPanel> running{};
    for (int64_t channel = 0; channel < panel.channels; channel += kChannelsPerSample) {
      const int64_t count = std::min(kChannelsPerSample, panel.channels - channel);
      kernels.add_columns({panel.data + (tap * panel.channels + channel) * panel.width, panel.width}, count,
                          panel.width, kZeros.data(), running.data(), squares.data());
      // With random signs, these add up to the squares.
      const double share = 2 * static_cast<double>(count) / static_cast<double>(panel.channels);
      for (size_t i = 0; i < running.size(); ++i) running_squares[i] += share * running[i] * running[i];
    }
  }
  int64_t sparse = 0;
  for (int64_t i = 0; i < panel.width; ++i) {
    const double norm = std::sqrt(squares[i]);
    scales[i] = static_cast<float>(1 / std::max(norm, kLeastNorm));
    factors[i] =
        norm == 0
            ? 0
            : static_cast<float>(std::max({norm, std::sqrt(running_squares[i]), running_squares[i] / (3 * norm)}));
    const bool is_in_range = norm >= kLeastNorm && norm <= 1 / kLeastNorm;
    if (norm != 0 && (!is_in_range || panel.is_whole(i))) factors[i] = kUnsuited;
    if (panel.is_sparse(i)) ++sparse;
  }
  // Each sparse filter leaves about a tenth of the panel's pixels unsafe.
  if (sparse > 3) factors[0] = kUnsuited;
}

}  // namespace

int64_t FilterFacts::size(const KernelTable& kernels, const Filters& filters) {
  return WinogradPlan::may_take(kernels, filters) ? 2 * row_size(filters) : 0;
}

void FilterFacts::write(const KernelTable& kernels, const Threads& threads, const Filters& filters, float* packed,
                        FloatFormat format) {
  if (!WinogradPlan::may_take(kernels, filters)) return;
  float* scales = packed + matrix_size(kernels, filters, format);
  const int64_t depth = filters.taps * filters.inputs_per_group;
  const int64_t columns = round_up(filters.outputs_per_group, kernels.lanes);
  threads.for_cost(depth * columns).for_each(ceil_div(columns, kernels.panel_width), [&](int64_t panel, int) {
    const int64_t first = panel * kernels.panel_width;
    const int64_t width = std::min(kernels.panel_width, columns - first);
    const StoredFloats stored = StoredFloats(packed, format) + first * depth;
    Tensor widened;
    if (stored.is_narrow()) {
      widened = Tensor(ElementType::Float32, {depth, width});
      kernels.widen(stored.codes(), format, widened.data<float>(), widened.size());
    }
    write_facts(
        kernels,
        {stored.is_narrow() ? widened.data<float>() : stored.floats(), filters.taps, filters.inputs_per_group, width},
        scales + first, scales + row_size(filters) + first);
  });
}

FilterFacts::FilterFacts(const KernelTable& kernels, const Filters& filters, StoredFloats packed)
    : data_(packed.floats() + matrix_size(kernels, filters, packed.format())),
      stride_(row_size(filters)),
      count_(filters.outputs_per_group) {}

bool FilterFacts::suit_winograd() const { return std::count(factors(), factors() + count_, kUnsuited) == 0; }

const float* error_gains(const TileSide& side) {
  static constexpr std::array<Gains, kMostWinogradTaps> kGains = {gains_of(1), gains_of(2), gains_of(3), gains_of(4),
                                                                  gains_of(5)};
  return kGains[side.taps - 1].data();
}

float safety_factor(const WinogradPlan& plan, const WinogradPlanes& planes) {
  constexpr double kTolerance = 1e-4;
  // The root mean square of one rounding's relative error.
  constexpr double kRounding = 2.5e-8;
  constexpr double kDeviations = 5;
  // The transforms round about eight times. Each addition of a product rounds a sum that has half the final variance.
  const double roundings = 8 + static_cast<double>(planes.slice + ceil_div(plan.inputs, planes.slice)) / 2;
  return static_cast<float>(kDeviations * kRounding * std::sqrt(roundings) / kTolerance);
}

}  // namespace loadstone::kernels
