// Depthwise convolution along an image row. Each input pixel is loaded once for all the taps that read it.
#pragma once

#include "kernels/simd/epilogue.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Their sums, the widest row of weights and one input fill 16 registers, and hide the latency of two multiply-add
// units.
inline constexpr int kDepthwisePixels = 8;

// By value, so that the compiler knows that stores do not change them.
template <int kTaps, int kStride>
HWY_NOINLINE void slide_filters(const DepthwiseLine line, const Epilogue epilogue) {
  constexpr int kInputs = (kDepthwisePixels - 1) * kStride + kTaps;
  const RowTarget& y = line.output;
  for (int64_t first = 0; first < y.rows; first += kDepthwisePixels) {
    const int64_t pixels = HWY_MIN(y.rows - first, kDepthwisePixels);
    const int64_t column = line.first_column + first * kStride;
    // Of the inputs under these windows, those from `low` up to `high` are in the image.
    const int64_t low = HWY_MAX(-column, 0);
    const int64_t high = HWY_MIN(line.input_pixels - column, (pixels - 1) * kStride + kTaps);
    for_each_vector(y.count, [&](int64_t channel, auto access) LOADSTONE_INLINE_LAMBDA {
      Vector sums[kDepthwisePixels];
      LOADSTONE_UNROLL
      for (Vector& sum : sums) sum = hn::Zero(kTag);
      for (int64_t row = 0; row < line.tap_rows && low < high; ++row) {
        Vector weights[kTaps];
        LOADSTONE_UNROLL
        for (int tap = 0; tap < kTaps; ++tap)
          weights[tap] = access.load(line.weights + (row * kTaps + tap) * y.count + channel);
        int64_t at = row * line.tap_row_step + column * line.input_stride + channel;
        _Pragma("GCC unroll 32") for (int input = 0; input < kInputs; ++input, at += line.input_stride) {
          if (HWY_UNLIKELY(static_cast<uint64_t>(input - low) >= static_cast<uint64_t>(high - low))) continue;
          const Vector value = access.load(line.input + at);
          LOADSTONE_UNROLL
          for (int p = 0; p < kDepthwisePixels; ++p) {
            const int tap = input - p * kStride;
            if (tap >= 0 && tap < kTaps) sums[p] = hn::MulAdd(value, weights[tap], sums[p]);
          }
        }
      }
      // The processor does not foresee this order. Only the last rows are new to the cache.
      const float* next =
          line.input + (line.tap_rows - 1) * line.tap_row_step + (column + kInputs) * line.input_stride + channel;
      for (int input = 0; line.prefetches && input < kDepthwisePixels * kStride; ++input, next += line.input_stride) {
        __builtin_prefetch(next, 0, 2);
        if constexpr (kStride > 1) __builtin_prefetch(next - line.tap_row_step, 0, 2);
      }
      LOADSTONE_UNROLL
      for (int p = 0; p < kDepthwisePixels; ++p) {
        if (p < pixels)
          access.store(finish_sum(sums[p], epilogue, first + p, channel, access),
                       y.data + (first + p) * y.row_step + channel);
      }
    });
    finish_stored(epilogue, y.data + first * y.row_step, pixels, y.row_step, y.count);
  }
}

inline void depthwise_line(const DepthwiseLine& line, const Epilogue& epilogue) {
  using Slide = void (*)(DepthwiseLine, Epilogue);
  static constexpr Slide kSlides[3][2] = {{slide_filters<3, 1>, slide_filters<3, 2>},
                                          {slide_filters<5, 1>, slide_filters<5, 2>},
                                          {slide_filters<7, 1>, slide_filters<7, 2>}};
  kSlides[line.taps / 2 - 1][line.stride - 1](line, epilogue);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
