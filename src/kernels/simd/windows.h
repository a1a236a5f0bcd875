// Depthwise convolution and pooling, with a vector of channels in each register.
#pragma once

#include "kernels/simd/epilogue.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// `Folder` has start(), weight(access, tap row, tap column, channel), add(total, value, weight),
// result(total, access, pixel, channel) and stored(output, pixels). With kInParts, it must be a sum.
template <int kPixels, bool kInParts, class Folder>
HWY_INLINE void fold_pixels(const WindowRun& run, int64_t first, const Folder& fold) {
  float* output = run.output + first * run.output_stride;
  for_each_vector(run.channels, [&](int64_t channel, auto access) LOADSTONE_INLINE_LAMBDA {
    Vector totals[kPixels];
    Vector earlier[kPixels];
    LOADSTONE_UNROLL
    for (int p = 0; p < kPixels; ++p) totals[p] = earlier[p] = Folder::start();
    for (int64_t row = 0; row < run.tap_rows; ++row) {
      for (int64_t column = 0; column < run.tap_columns; ++column) {
        const float* tap = run.input + first * run.pixel_step + row * run.tap_row_step + column * run.tap_column_step;
        const Vector weight = fold.weight(access, row, column, channel);
        LOADSTONE_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          totals[p] = Folder::add(totals[p], access.load(tap + p * run.pixel_step + channel), weight);
        }
        if (!kInParts || (row * run.tap_columns + column + 1) % kMostTermsPerSum != 0) continue;
        LOADSTONE_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          earlier[p] = hn::Add(earlier[p], totals[p]);
          totals[p] = hn::Zero(kTag);
        }
      }
    }
    LOADSTONE_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      if constexpr (kInParts) totals[p] = hn::Add(earlier[p], totals[p]);
      access.store(fold.result(totals[p], access, first + p, channel), output + p * run.output_stride + channel);
    }
  });
  fold.stored(output, kPixels);
}

// By value, so that the compiler knows that stores do not change the run.
template <bool kInParts = false, class Folder>
HWY_INLINE void fold_run(const WindowRun run, const Folder fold) {
  // Each weight is loaded once for this many pixels, whose independent sums hide the latency.
  constexpr int kPixelsAtOnce = 4;
  int64_t pixel = 0;
  for (; pixel + kPixelsAtOnce <= run.pixels; pixel += kPixelsAtOnce)
    fold_pixels<kPixelsAtOnce, kInParts>(run, pixel, fold);
  for (; pixel < run.pixels; ++pixel) fold_pixels<1, kInParts>(run, pixel, fold);
}

template <class Folder>
HWY_INLINE void sum_run(const WindowRun& run, const Folder& fold) {
  run.tap_rows* run.tap_columns > kMostTermsPerSum ? fold_run<true>(run, fold) : fold_run(run, fold);
}

struct DepthwiseFold {
  const float* weights;
  int64_t weight_row_step;
  int64_t channels;
  int64_t output_stride;
  Epilogue epilogue;

  static Vector start() { return hn::Zero(kTag); }
  Vector weight(auto access, int64_t row, int64_t column, int64_t channel) const {
    return access.load(weights + row * weight_row_step + column * channels + channel);
  }
  static Vector add(Vector total, Vector value, Vector weight) { return hn::MulAdd(value, weight, total); }
  HWY_INLINE Vector result(Vector total, auto access, int64_t pixel, int64_t channel) const {
    return finish_sum(total, epilogue, pixel, channel, access);
  }
  void stored(float* output, int64_t pixels) const { finish_stored(epilogue, output, pixels, output_stride, channels); }
};

struct PoolFold {
  static Vector weight(auto... /*tap*/) { return hn::Zero(kTag); }
  static void stored(auto... /*tile*/) {}
};

struct MaxFold : PoolFold {
  static Vector start() { return splat(-kInfinity); }
  static Vector add(Vector total, Vector value, Vector /*weight*/) { return maximum(total, value); }
  static Vector result(Vector total, auto... /*place*/) { return total; }
};

struct SumFold : PoolFold {
  float divisor;

  static Vector start() { return hn::Zero(kTag); }
  static Vector add(Vector total, Vector value, Vector /*weight*/) { return hn::Add(total, value); }
  // A product with the reciprocal would not give 1 for a window of ones.
  Vector result(Vector total, auto... /*place*/) const { return hn::Div(total, splat(divisor)); }
};

inline void depthwise(const WindowRun& run, const float* weights, int64_t weight_row_step, const Epilogue& epilogue) {
  sum_run(run, DepthwiseFold{weights, weight_row_step, run.channels, run.output_stride, epilogue});
}

inline void max_pool(const WindowRun& run) { fold_run(run, MaxFold{}); }

inline void sum_pool(const WindowRun& run, float divisor) { sum_run(run, SumFold{{}, divisor}); }

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
