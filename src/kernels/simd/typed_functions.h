// Highway's transcendental functions hold only within a range. The C library takes the elements outside it.
#pragma once

#include "kernels/simd/bytes.h"
#include "kernels/typed_table.h"

// After highway.h, which this header needs.
#include <hwy/contrib/math/math-inl.h>

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Stores the first `count` lanes of `results`, with exact(lane) in place of those that are not `valid`.
template <class D, class Exact>
HWY_INLINE void store_mended(D tag, hn::Vec<D> results, hn::Mask<D> valid, hn::TFromD<D>* to, int64_t count,
                             const Exact& exact) {
  using T = hn::TFromD<D>;
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if (HWY_LIKELY(count >= kWidth && hn::AllTrue(tag, valid))) return hn::StoreU(results, tag, to);
  T lanes[kWidth];
  hn::StoreU(hn::IfThenElse(valid, results, hn::NaN(tag)), tag, lanes);
  for (int64_t i = 0; i < HWY_MIN(count, kWidth); ++i)
    to[i] = __builtin_isnan(lanes[i]) ? static_cast<T>(exact(i)) : lanes[i];
}

struct FunctionRange {
  double low;
  double high;
  // A smaller magnitude is left to the library too, which knows the sign of a zero and keeps a denormal.
  double least = 1e-30;
};

template <class T, class Function>
HWY_FLATTEN void map_within(const void* source, void* target, int64_t count, FunctionRange range,
                            double (*exact)(double), Function function) {
  const hn::ScalableTag<T> tag;
  const auto splat_of = [=](double value) { return hn::Set(tag, static_cast<T>(value)); };
  const T* x = static_cast<const T*>(source);
  for (int64_t i = 0, width = hn::MaxLanes(tag); i < count; i += width) {
    const auto values =
        HWY_LIKELY(i + width <= count) ? hn::LoadU(tag, x + i) : hn::LoadN(tag, x + i, static_cast<size_t>(count - i));
    const auto valid = hn::And(hn::And(hn::Ge(values, splat_of(range.low)), hn::Le(values, splat_of(range.high))),
                               hn::Ge(hn::Abs(values), splat_of(range.least)));
    store_mended(tag, function(tag, hn::IfThenElse(valid, values, splat_of(range.high))), valid,
                 static_cast<T*>(target) + i, count - i, [=](int64_t lane) { return exact(x[i + lane]); });
  }
}

#define LOADSTONE_WITHIN(exact, result, ...)                                                 \
  [](const void* source, const void*, void* target, int64_t count) {                         \
    map_within<T>(                                                                           \
        source, target, count, {__VA_ARGS__}, [](double x) { return __builtin_##exact(x); }, \
        [](auto tag, auto x) { return result; });                                            \
  }

template <class D>
HWY_INLINE hn::Vec<D> hyperbolic_cosine(D tag, hn::Vec<D> x) {
  const auto power = hn::Exp(tag, hn::Abs(x));
  return hn::MulAdd(power, hn::Set(tag, 0.5), hn::Div(hn::Set(tag, 0.5), power));
}

template <class T>
MapLoop transcendental(Mapping function) {
  switch (function) {
    case Mapping::Acosh: return LOADSTONE_WITHIN(acosh, hn::Acosh(tag, x), 1, 1e18);
    case Mapping::Asinh: return LOADSTONE_WITHIN(asinh, hn::Asinh(tag, x), -1e18, 1e18);
    case Mapping::Atanh: return LOADSTONE_WITHIN(atanh, hn::Atanh(tag, x), -0.9999, 0.9999);
    case Mapping::Cosh: return LOADSTONE_WITHIN(cosh, hyperbolic_cosine(tag, x), -80, 80, 0);
    case Mapping::Sinh: return LOADSTONE_WITHIN(sinh, hn::Sinh(tag, x), -80, 80);
    case Mapping::Tan: return LOADSTONE_WITHIN(tan, hn::Div(hn::Sin(tag, x), hn::Cos(tag, x)), -100, 100);
    case Mapping::Expm1: return LOADSTONE_WITHIN(expm1, hn::Expm1(tag, x), -80, 80);
    case Mapping::Log1p: return LOADSTONE_WITHIN(log1p, hn::Log1p(tag, x), -0.9999, 1e30);
    default: break;
  }
  if constexpr (sizeof(T) == sizeof(double)) {
    switch (function) {
      case Mapping::Exp: return LOADSTONE_WITHIN(exp, hn::Exp(tag, x), -700, 700, 0);
      case Mapping::Log: return LOADSTONE_WITHIN(log, hn::Log(tag, x), 1e-300, 1e300, 0);
      case Mapping::Sin: return LOADSTONE_WITHIN(sin, hn::Sin(tag, x), -100, 100);
      case Mapping::Cos: return LOADSTONE_WITHIN(cos, hn::Cos(tag, x), -100, 100, 0);
      default: break;
    }
  }
  return nullptr;
}

#undef LOADSTONE_WITHIN

// By way of float64, which leaves the result rounded once.
HWY_FLATTEN inline void power_of_floats(const void* bases, const void* exponents, void* target, int64_t count) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> tag;
  const auto* a = static_cast<const float*>(bases);
  const auto* b = static_cast<const float*>(exponents);
  for (int64_t i = 0, width = hn::MaxLanes(tag); i < count; i += width) {
    const auto load = [=](const float* from) {
      return HWY_LIKELY(i + width <= count) ? hn::LoadU(tag, from + i)
                                            : hn::LoadN(tag, from + i, static_cast<size_t>(count - i));
    };
    const auto base = load(a);
    const auto is_usual = hn::And(hn::Gt(base, hn::Zero(tag)), hn::IsFinite(base));
    const auto logarithm = hn::Mul(hn::Log(wide, hn::PromoteTo(wide, hn::IfThenElse(is_usual, base, hn::Set(tag, 1)))),
                                   hn::PromoteTo(wide, load(b)));
    const auto is_modest = hn::Lt(hn::Abs(logarithm), hn::Set(wide, 80));
    store_mended(tag, hn::DemoteTo(tag, hn::Exp(wide, hn::IfThenElseZero(is_modest, logarithm))),
                 hn::And(is_usual, hn::DemoteMaskTo(tag, wide, is_modest)), static_cast<float*>(target) + i, count - i,
                 [=](int64_t lane) { return __builtin_powf(a[i + lane], b[i + lane]); });
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
