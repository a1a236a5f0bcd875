#pragma once

#include "kernels/simd/after_steps.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

inline constexpr int64_t kFloatsPerLine = 16;

// Stores a tile that lies in memory, with rows of `width`. For tiles whose last vector is partial, and single rows.
HWY_NOINLINE inline void store_spilled_tile(const PanelProduct& product, int64_t first_row, int64_t rows,
                                            const float* sums, int64_t width) {
  for (int64_t row = 0; row < rows; ++row) {
    float* output = product.output + (first_row + row) * product.output_stride;
    for_each_vector(product.columns, [&](int64_t column, auto access) {
      Vector sum = Whole::load(sums + row * width + column);
      if (product.accumulate) sum = hn::Add(sum, access.load(output + column));
      access.store(finish_sum(sum, product.after, first_row + row, column, access), output + column);
    });
  }
}

// The same steps as finish_sum, with each test made once per tile.
template <int kRows, int kVectors>
HWY_INLINE void store_tile(const PanelProduct& product, int64_t first_row, Vector (&sums)[kRows][kVectors]) {
  const auto add = [&](const float* addend, int64_t stride) LOADSTONE_INLINE_LAMBDA {
    for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      sums[r][v] = hn::Add(sums[r][v], Whole::load(addend + r * stride + v * kLanes));
    });
  };
  const AfterSteps& after = product.after;
  const int64_t stride = product.output_stride;
  float* output = product.output + first_row * stride;
  if (product.accumulate) add(output, stride);
  if (after.bias != nullptr) add(after.bias, 0);
  if (after.residual != nullptr) add(after.residual + first_row * after.residual_stride, after.residual_stride);
  if (after.activation.function == Unary::Clamp) {
    const Vector low = splat(after.activation.alpha);
    const Vector high = splat(after.activation.beta);
    for_each_sum<kRows, kVectors>([&](int r, int v)
                                      LOADSTONE_INLINE_LAMBDA { sums[r][v] = clamp(sums[r][v], low, high); });
  }
  for_each_sum<kRows, kVectors>(
      [&](int r, int v) LOADSTONE_INLINE_LAMBDA { Whole::store(sums[r][v], output + r * stride + v * kLanes); });
}

// One tile. At each step of the depth, it prefetches `ahead` and moves it on by `ahead_bytes`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, int64_t first_row, const char* ahead,
                                int64_t ahead_bytes) {
  constexpr int64_t kWidth = kVectors * kLanes;
  LOADSTONE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    for (int64_t column = 0; column < kWidth; column += kFloatsPerLine) {
      __builtin_prefetch(product.output + (first_row + r) * product.output_stride + column);
      if (product.after.residual == nullptr) continue;
      __builtin_prefetch(product.after.residual + (first_row + r) * product.after.residual_stride + column);
    }
  }

  Vector sums[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA { sums[r][v] = hn::Zero(kTag); });
  const float* rows[kRows];
  LOADSTONE_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = product.rows[first_row + r];

  const float* panel = product.panel;
  const int64_t* segment = product.segments;
  do {
    int64_t k = *segment;
    const int64_t end = k + product.segment_depth;
    do {
      Vector right[kVectors];
      LOADSTONE_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kTag, panel + v * kLanes);
      for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
        sums[r][v] = hn::MulAdd(splat(rows[r][k]), right[v], sums[r][v]);
      });
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_bytes;
      panel += kWidth;
    } while (++k != end);
  } while (++segment != product.segments + product.segment_count);

  if (HWY_LIKELY(product.columns == kWidth)) {
    store_tile(product, first_row, sums);
  } else {
    float spilled[kRows * kWidth];
    for_each_sum<kRows, kVectors>(
        [&](int r, int v) LOADSTONE_INLINE_LAMBDA { Whole::store(sums[r][v], spilled + r * kWidth + v * kLanes); });
    store_spilled_tile(product, first_row, kRows, spilled, kWidth);
  }
}

template <int kVectors>
void multiply_tiles(const PanelProduct& product) {
  using Tile = void (*)(const PanelProduct&, int64_t, const char*, int64_t);
  static constexpr Tile kTiles[kTileRows] = {multiply_tile<1, kVectors>, multiply_tile<2, kVectors>,
                                             multiply_tile<3, kVectors>, multiply_tile<4, kVectors>,
                                             multiply_tile<5, kVectors>, multiply_tile<6, kVectors>};
  const int64_t tiles = (product.row_count + kTileRows - 1) / kTileRows;
  const int64_t depth = product.segment_count * product.segment_depth;
  // The upcoming memory is fetched evenly over all tiles, at most a line per step.
  const int64_t ahead_bytes = HWY_MIN(product.upcoming_count * 4 / (tiles * depth), kFloatsPerLine * 4);
  const char* ahead = reinterpret_cast<const char*>(product.upcoming);

  // Rows are dealt evenly, because a last tile of one or two rows would wait on latency.
  const int64_t tall_tiles = product.row_count % tiles;
  const int64_t short_rows = product.row_count / tiles;
  int64_t first_row = 0;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int64_t rows = short_rows + (tile < tall_tiles ? 1 : 0);
    kTiles[rows - 1](product, first_row, ahead + tile * depth * ahead_bytes, ahead_bytes);
    finish_stored(product.after, product.output + first_row * product.output_stride, rows, product.output_stride,
                  product.columns);
    first_row += rows;
  }
}

// One row has too few sums to hide the latency of a multiply-add, so the depth is dealt out over several sets.
template <int kVectors>
void multiply_row(const PanelProduct& product) {
  constexpr int kSets = 4;
  constexpr int64_t kWidth = kVectors * kLanes;
  Vector sums[kSets][kVectors];
  for_each_sum<kSets, kVectors>([&](int set, int v) LOADSTONE_INLINE_LAMBDA { sums[set][v] = hn::Zero(kTag); });

  for (int64_t segment = 0; segment < product.segment_count; ++segment) {
    const float* left = product.rows[0] + product.segments[segment];
    const float* panel = product.panel + segment * product.segment_depth * kWidth;
    int64_t k = 0;
    const auto add_step = [&](int set, int v) LOADSTONE_INLINE_LAMBDA {
      sums[set][v] =
          hn::MulAdd(splat(left[k + set]), hn::Load(kTag, panel + (k + set) * kWidth + v * kLanes), sums[set][v]);
    };
    for (; k + kSets <= product.segment_depth; k += kSets) for_each_sum<kSets, kVectors>(add_step);
    for (; k < product.segment_depth; ++k) for_each_sum<1, kVectors>(add_step);
  }

  float spilled[kWidth];
  for_each_sum<1, kVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
    Whole::store(hn::Add(hn::Add(sums[0][v], sums[1][v]), hn::Add(sums[2][v], sums[3][v])), spilled + v * kLanes);
  });
  store_spilled_tile(product, 0, 1, spilled, kWidth);
  finish_stored(product.after, product.output, 1, 0, product.columns);
}

// Picks the loop with just enough vectors for the panel.
template <bool kOneRow, int kVectors = kPanelVectors>
void multiply_panel(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_panel<kOneRow, kVectors - 1>(product);
  }
  if constexpr (kOneRow) {
    multiply_row<kVectors>(product);
  } else {
    multiply_tiles<kVectors>(product);
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
