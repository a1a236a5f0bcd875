#pragma once

#include "kernels/simd/epilogue.h"
#include "kernels/simd/narrow_floats.h"
#include "kernels/simd/tiles.h"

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
      access.store(finish_sum(sum, product.epilogue, first_row + row, column, access), output + column);
    });
  }
}

// The same steps as finish_sum, with each test made once per tile. `last` is the access to each row's last vector.
template <int kRows, int kVectors, class Access>
HWY_INLINE void store_tile(const PanelProduct& product, int64_t first_row, Vector (&sums)[kRows][kVectors],
                           Access last) {
  const auto add = [&](const float* addend, int64_t stride) LOADSTONE_INLINE_LAMBDA {
    for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      const float* from = addend + r * stride + v * kLanes;
      sums[r][v] = hn::Add(sums[r][v], v + 1 < kVectors ? Whole::load(from) : last.load(from));
    });
  };
  const Epilogue& epilogue = product.epilogue;
  const int64_t stride = product.output_stride;
  float* output = product.output + first_row * stride;
  if (product.accumulate) add(output, stride);
  if (epilogue.bias != nullptr) add(epilogue.bias, 0);
  if (epilogue.residual != nullptr)
    add(epilogue.residual + first_row * epilogue.residual_stride, epilogue.residual_stride);
  if (epilogue.activation.function == Unary::Clamp) {
    const Vector low = splat(epilogue.activation.alpha);
    const Vector high = splat(epilogue.activation.beta);
    for_each_sum<kRows, kVectors>([&](int r, int v)
                                      LOADSTONE_INLINE_LAMBDA { sums[r][v] = clamp(sums[r][v], low, high); });
  }
  for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    float* to = output + r * stride + v * kLanes;
    v + 1 < kVectors ? Whole::store(sums[r][v], to) : last.store(sums[r][v], to);
  });
}

// A round of the tile's loop reads up to four cache lines of the panel. With a narrow one, a single step would have
// more instructions than a processor can issue beside its multiply-adds.
template <int kVectors>
inline constexpr int kStepsPerRound = HWY_MIN(4 * kFloatsPerLine / (kVectors * kLanes), 4);

// One tile. In each round, it prefetches `ahead` and moves it on by `ahead_bytes`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, int64_t first_row, const char* ahead,
                                int64_t ahead_bytes) {
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int kSteps = kStepsPerRound<kVectors>;
  LOADSTONE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    for (int64_t column = 0; column < kWidth; column += kFloatsPerLine) {
      __builtin_prefetch(product.output + (first_row + r) * product.output_stride + column);
      if (product.epilogue.residual == nullptr) continue;
      __builtin_prefetch(product.epilogue.residual + (first_row + r) * product.epilogue.residual_stride + column);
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
    auto k = static_cast<ptrdiff_t>(*segment);
    const auto end = static_cast<ptrdiff_t>(k + product.segment_depth);
    const auto add_step = [&](int step) LOADSTONE_INLINE_LAMBDA {
      // Clang would load it again after each line of assembly, which costs a fifth of the speed.
      Vector left = hn::Zero(kTag);
#if HWY_ARCH_X86_32 && HWY_TARGET == HWY_AVX2
      // No register is left for the panel, so each multiply-add reads it from memory.
      for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
        if (v == 0) left = splat(rows[r][k + step]);
        __asm__ volatile("vfmadd231ps %2, %1, %0"
                         : "+x"(sums[r][v].raw)
                         : "x"(left.raw), "m"(*reinterpret_cast<const __m256*>(panel + step * kWidth + v * kLanes)));
      });
#else
      Vector right[kVectors];
      LOADSTONE_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kTag, panel + step * kWidth + v * kLanes);
      for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
        if (v == 0) left = splat(rows[r][k + step]);
        add_product(sums[r][v], left, right[v]);
      });
#endif
    };
    for (; k <= end - kSteps; k += kSteps, panel += kSteps * kWidth) {
      LOADSTONE_UNROLL
      for (int step = 0; step < kSteps; ++step) add_step(step);
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_bytes;
    }
    for (; kSteps > 1 && k < end; ++k, panel += kWidth) add_step(0);
  } while (++segment != product.segments + product.segment_count);

  // Only AVX-512 masks a load or store at no cost.
  if constexpr (HWY_TARGET <= HWY_AVX3) {
    store_tile(product, first_row, sums, Partial{static_cast<size_t>(product.columns - (kWidth - kLanes))});
  } else if (HWY_LIKELY(product.columns == kWidth)) {
    store_tile(product, first_row, sums, Whole{});
  } else {
    float spilled[kRows * kWidth];
    for_each_sum<kRows, kVectors>(
        [&](int r, int v) LOADSTONE_INLINE_LAMBDA { Whole::store(sums[r][v], spilled + r * kWidth + v * kLanes); });
    store_spilled_tile(product, first_row, kRows, spilled, kWidth);
  }
}

// One row has too few sums to hide the latency of a multiply-add, so the depth is dealt out over several sets.
template <int kVectors, class Loader>
void multiply_row(const PanelProduct& product, const typename Loader::Element* right, int64_t panel_stride) {
  constexpr int kSets = 4;
  constexpr int64_t kWidth = kVectors * kLanes;
  Vector sums[kSets][kVectors];
  for_each_sum<kSets, kVectors>([&](int set, int v) LOADSTONE_INLINE_LAMBDA { sums[set][v] = hn::Zero(kTag); });

  for (int64_t segment = 0; segment < product.segment_count; ++segment) {
    const float* left = product.rows[0] + product.segments[segment];
    const auto* panel = right + segment * product.segment_depth * panel_stride;
    int64_t k = 0;
    const auto add_step = [&](int set, int v) LOADSTONE_INLINE_LAMBDA {
      sums[set][v] =
          hn::MulAdd(splat(left[k + set]), Loader::load(panel + (k + set) * panel_stride + v * kLanes), sums[set][v]);
    };
    for (; k + kSets <= product.segment_depth; k += kSets) for_each_sum<kSets, kVectors>(add_step);
    for (; k < product.segment_depth; ++k) for_each_sum<1, kVectors>(add_step);
  }

  float spilled[kWidth];
  for_each_sum<1, kVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
    Whole::store(hn::Add(hn::Add(sums[0][v], sums[1][v]), hn::Add(sums[2][v], sums[3][v])), spilled + v * kLanes);
  });
  store_spilled_tile(product, 0, 1, spilled, kWidth);
  finish_stored(product.epilogue, product.output, 1, 0, product.columns);
}

inline void multiply_panel(const PanelProduct& product) {
  with_vectors_for(product.columns, [&]<int kVectors>() {
    const int64_t rounds =
        (product.segment_count * product.segment_depth + kStepsPerRound<kVectors> - 1) / kStepsPerRound<kVectors>;
    const TileSchedule schedule(product.row_count, kRegisterRows, rounds,
                                product.upcoming_count * int64_t{sizeof(float)});
    schedule.for_each([&](int64_t first_row, int64_t rows, int64_t fetched) {
      with_count<kRegisterRows>(rows, [&]<int kRows>() {
        multiply_tile<kRows, kVectors>(product, first_row, reinterpret_cast<const char*>(product.upcoming) + fetched,
                                       schedule.bytes_per_step);
      });
      finish_stored(product.epilogue, product.output + first_row * product.output_stride, rows, product.output_stride,
                    product.columns);
    });
  });
}

inline void multiply_one_row(const PanelProduct& product, int64_t panel_stride) {
  with_vectors_for(product.columns, [&]<int kVectors>() {
    multiply_row<kVectors, Float32Loader>(product, product.panel, panel_stride);
  });
}

inline void multiply_one_narrow_row(const PanelProduct& product, const uint16_t* panel, FloatFormat format,
                                    int64_t panel_stride) {
  with_vectors_for(product.columns, [&]<int kVectors>() {
    format == FloatFormat::Float16 ? multiply_row<kVectors, Float16Loader>(product, panel, panel_stride)
                                   : multiply_row<kVectors, Bfloat16Loader>(product, panel, panel_stride);
  });
}

// Each vector holds steps of the depth. Four rows share a load of the column, and hide the latency.
inline void multiply_columns(const ColumnProduct& product) {
  constexpr int kRows = 4;
  for (int64_t first = 0; first < product.row_count; first += kRows) {
    const float* rows[kRows];
    LOADSTONE_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = product.rows[HWY_MIN(first + r, product.row_count - 1)];
    const float* right = product.right;
    for (int64_t column = 0; column < product.columns; ++column) {
      const Vector zero = hn::Zero(kTag);
      Vector sums[kRows] = {zero, zero, zero, zero};
      Vector earlier[kRows] = {zero, zero, zero, zero};
      int64_t terms = 0;
      for (int64_t segment = 0; segment < product.segment_count; ++segment, right += product.segment_depth) {
        for_each_vector(product.segment_depth, [&](int64_t k, auto access) LOADSTONE_INLINE_LAMBDA {
          const Vector weights = access.load(right + k);
          LOADSTONE_UNROLL
          for (int r = 0; r < kRows; ++r)
            sums[r] = hn::MulAdd(access.load(rows[r] + product.segments[segment] + k), weights, sums[r]);
          if (HWY_LIKELY(++terms % kMostTermsPerSum != 0)) return;
          LOADSTONE_UNROLL
          for (int r = 0; r < kRows; ++r) {
            earlier[r] = hn::Add(earlier[r], sums[r]);
            sums[r] = zero;
          }
        });
      }
      LOADSTONE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const int64_t row = HWY_MIN(first + r, product.row_count - 1);
        product.output[row * product.output_stride + column] = hn::ReduceSum(kTag, hn::Add(earlier[r], sums[r]));
      }
    }
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
