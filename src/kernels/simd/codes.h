// Weights of a few bits, decoded in registers.
#pragma once

#include "kernels/simd/bytes.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

HWY_INLINE Vector zero_points_at(const CodePanel& panel, int64_t at) {
  if (panel.zero_codes != nullptr) return hn::ConvertTo(kTag, load_bytes(panel.zero_codes + at, Whole{}));
  return panel.zero_points != nullptr ? Whole::load(panel.zero_points + at)
                                      : splat(static_cast<float>(1 << (panel.bits - 1)));
}

// Calls body(step of the depth, vector, code) for these steps, in kVectors vectors of columns from `column` on.
template <int kBits, int kVectors, class Body>
HWY_INLINE void for_each_code(const CodePanel& panel, int64_t column, int64_t first, int64_t end, const Body& body) {
  constexpr int kPerWord = 32 / kBits;
  const hn::RebindToUnsigned<Tag> unsigned_tag;
  for (int64_t k = first; k < end;) {
    hn::Vec<decltype(unsigned_tag)> words[kVectors];
    LOADSTONE_UNROLL
    for (int v = 0; v < kVectors; ++v)
      words[v] = hn::LoadU(unsigned_tag, panel.words + k / kPerWord * kPanelWidth + column + v * kLanes);
    for (const int64_t word_end = HWY_MIN(k + kPerWord, end); k < word_end; ++k) {
      LOADSTONE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        body(
            k, v,
            hn::ConvertTo(kTag, hn::BitCast(kIntegerTag, hn::And(words[v], hn::Set(unsigned_tag, (1U << kBits) - 1)))));
        words[v] = hn::ShiftRight<kBits>(words[v]);
      }
    }
  }
}

template <int kBits>
void decode_with_bits(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats) {
  for (int64_t start = first; start < end;) {
    const int64_t block = start / panel.block_size;
    const int64_t stop = HWY_MIN((block + 1) * panel.block_size, end);
    for (int64_t column = 0; column < width; column += kLanes) {
      const Vector scale = Whole::load(panel.scales + block * kPanelWidth + column);
      const Vector zero = zero_points_at(panel, block * kPanelWidth + column);
      for_each_code<kBits, 1>(panel, column, start, stop, [&](int64_t k, int, Vector code) LOADSTONE_INLINE_LAMBDA {
        Whole::store(hn::Mul(hn::Sub(code, zero), scale), floats + (k - first) * width + column);
      });
    }
    start = stop;
  }
}

inline void decode_panel(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats) {
  (panel.bits == 2   ? decode_with_bits<2>
   : panel.bits == 4 ? decode_with_bits<4>
                     : decode_with_bits<8>)(panel, first, end, width, floats);
}

// A block's scale is applied once, to its sum.
template <int kBits>
void multiply_with_bits(const CodePanel& panel, const float* left, int64_t depth, float* output) {
  Vector totals[kPanelVectors];
  for_each_sum<1, kPanelVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA { totals[v] = hn::Zero(kTag); });
  for (int64_t start = 0, at = 0; start < depth; start += panel.block_size, at += kPanelWidth) {
    Vector sums[kPanelVectors];
    Vector zeros[kPanelVectors];
    for_each_sum<1, kPanelVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
      sums[v] = hn::Zero(kTag);
      zeros[v] = zero_points_at(panel, at + v * kLanes);
    });
    for_each_code<kBits, kPanelVectors>(panel, 0, start, HWY_MIN(start + panel.block_size, depth),
                                        [&](int64_t k, int v, Vector code) LOADSTONE_INLINE_LAMBDA {
                                          sums[v] = hn::MulAdd(splat(left[k]), hn::Sub(code, zeros[v]), sums[v]);
                                        });
    for_each_sum<1, kPanelVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
      totals[v] = hn::MulAdd(sums[v], Whole::load(panel.scales + at + v * kLanes), totals[v]);
    });
  }
  for_each_sum<1, kPanelVectors>([&](int, int v)
                                     LOADSTONE_INLINE_LAMBDA { Whole::store(totals[v], output + v * kLanes); });
}

inline void multiply_codes(const CodePanel& panel, const float* left, int64_t depth, float* output) {
  (panel.bits == 2   ? multiply_with_bits<2>
   : panel.bits == 4 ? multiply_with_bits<4>
                     : multiply_with_bits<8>)(panel, left, depth, output);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
