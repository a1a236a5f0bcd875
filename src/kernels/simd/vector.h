// What all SIMD kernels share. The files of this folder are compiled once per instruction set, each time in the
// namespace LOADSTONE_VARIANT. They must call no inline function from outside it or Highway, not even std::min.
#pragma once

#include <hwy/highway.h>

#include "kernels/kernel_table.h"

// For loops of a fixed count over arrays that must live in registers.
#define LOADSTONE_UNROLL _Pragma("GCC unroll 16")
#define LOADSTONE_INLINE_LAMBDA __attribute__((always_inline))

namespace loadstone::kernels::LOADSTONE_VARIANT {

static_assert(HWY_TARGET == LOADSTONE_HWY_TARGET, "The compiler's flags select another Highway target.");

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);
inline constexpr float kInfinity = __builtin_inff();

inline constexpr int kPanelVectors = HWY_TARGET == HWY_SSE2 || HWY_TARGET == HWY_AVX2 ? 2 : 4;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
static_assert(kPanelWidth <= kWidestPanel);

HWY_INLINE Vector splat(float value) { return hn::Set(kTag, value); }

// sum += a * b. On AVX2 a tile takes all but one register, and a compiler that is free to reorder these or to choose
// their destination adds a move for every fourth.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2 && HWY_ARCH_X86_64
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Access to a whole vector.
struct Whole {
  static HWY_INLINE Vector load(const float* from) { return hn::LoadU(kTag, from); }
  static HWY_INLINE void store(Vector vector, float* to) { hn::StoreU(vector, kTag, to); }
  static HWY_INLINE Vector valid_or(Vector vector, Vector /*filler*/) { return vector; }
};

// Access to the first lanes of a vector. It touches no memory beyond them, and loads zeros there.
struct Partial {
  size_t count;

  HWY_INLINE Vector load(const float* from) const { return hn::LoadN(kTag, from, count); }
  HWY_INLINE void store(Vector vector, float* to) const { hn::StoreN(vector, kTag, to, count); }
  HWY_INLINE Vector valid_or(Vector vector, Vector filler) const {
    return hn::IfThenElse(hn::FirstN(kTag, count), vector, filler);
  }
};

// Calls body(index, access) for each vector of `count` elements.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, Whole{});
  if (index < count) body(index, Partial{static_cast<size_t>(count - index)});
}

// Calls body(row, vector) for each sum of a tile, unrolled.
template <int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(const Body& body) {
  LOADSTONE_UNROLL
  for (int row = 0; row < kRows; ++row) {
    LOADSTONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) body(row, vector);
  }
}

// Unlike Min and Max, these three pass NaN through on every processor.
HWY_INLINE Vector maximum(Vector a, Vector b) {
#if HWY_ARCH_X86
  // Its instructions give their second operand if either is NaN. This way, a running maximum waits for no comparison.
  return hn::IfThenElse(hn::IsNaN(b), b, hn::Max(b, a));
#else
  return hn::IfThenElse(hn::Or(hn::Ge(a, b), hn::IsNaN(a)), a, b);
#endif
}

HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Le(a, b), hn::IsNaN(a)), a, b); }

HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, x));
#else
  const Vector raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
