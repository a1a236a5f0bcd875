#pragma once

#include <cmath>

#include "kernels/simd/functions.h"

// After highway.h, which this header needs.
#include <hwy/contrib/math/math-inl.h>

namespace loadstone::kernels::LOADSTONE_VARIANT {

// The vector form is right only where `fits` holds, so the other lanes take the C library's function.
template <class Function>
HWY_INLINE Vector or_one_by_one(Vector x, hn::Mask<Tag> fits, const Function& function, double (*exact)(double)) {
  Vector y = function(hn::IfThenElse(fits, x, splat(1)));
  if (HWY_LIKELY(hn::AllTrue(kTag, fits))) return y;
  float lanes[kLanes];
  Whole::store(x, lanes);
  for (float& lane : lanes) lane = static_cast<float>(exact(lane));
  return hn::IfThenElse(fits, y, Whole::load(lanes));
}

// Highway reduces the argument of a sine exactly up to here.
HWY_INLINE hn::Mask<Tag> is_small_angle(Vector x) { return hn::Lt(hn::Abs(x), splat(39000)); }

// Fills each row with row_at(row)(index, access).
template <class RowAt>
HWY_INLINE void fill_rows(const RowTarget& y, const RowAt& row_at) {
  const int64_t count = y.count;
  for (int64_t row = 0; row < y.rows; ++row) {
    float* to = y.data + row * y.row_step;
    const float* ahead = y.upcoming != nullptr ? y.upcoming + row * count : to;
    const auto value = row_at(row);
    for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      __builtin_prefetch(ahead + i, 0, 2);
      access.store(value(i, access), to + i);
    });
  }
}

template <class Function>
HWY_NOINLINE HWY_FLATTEN void map_rows(const RowSource& x, const RowTarget& y, const Function function) {
  fill_rows(y, [&](int64_t row) {
    // Zeros beyond the row would take the slow way through a logarithm.
    return [&, from = x.data + row * x.row_step](int64_t i, auto access) {
      return function(access.valid_or(access.load(from + i), splat(1)));
    };
  });
}

template <class Function>
HWY_NOINLINE HWY_FLATTEN void map_rows(const RowSource& a, const RowSource& b, const RowTarget& y,
                                       const Function function) {
  const auto moving = [](const RowSource& x, int64_t row) {
    return [from = x.data + row * x.row_step](int64_t i, auto access) { return access.load(from + i); };
  };
  const auto repeated = [](const RowSource& x, int64_t row) {
    return [same = splat(x.data[row * x.row_step])](int64_t, auto) { return same; };
  };
  const auto fill = [&](const auto& left_at, const auto& right_at) {
    fill_rows(y, [&](int64_t row) {
      return [&, left = left_at(a, row), right = right_at(b, row)](int64_t i, auto access) {
        return function(left(i, access), right(i, access));
      };
    });
  };
  if (a.step != 0) return b.step != 0 ? fill(moving, moving) : fill(moving, repeated);
  b.step != 0 ? fill(repeated, moving) : fill(repeated, repeated);
}

HWY_NOINLINE inline void unary(Activation activation, const RowSource& source, const RowTarget& target) {
  const auto map = [&](const auto& function) { map_rows(source, target, function); };
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  const Vector zero = hn::Zero(kTag);
  const Vector one = splat(1);
  switch (activation.function) {
    case Unary::Identity: return map([](Vector v) { return v; });
    case Unary::Clamp: return map([=](Vector v) { return clamp(v, alpha, beta); });
    case Unary::LeakyRelu: return map([=](Vector v) { return hn::IfThenElse(hn::Lt(v, zero), hn::Mul(alpha, v), v); });
    case Unary::HardSigmoid: return map([=](Vector v) { return clamp(hn::MulAdd(alpha, v, beta), zero, one); });
    case Unary::HardSwish:
      return map([=](Vector v) { return hn::Mul(v, clamp(hn::MulAdd(v, splat(1.0F / 6), splat(0.5F)), zero, one)); });
    case Unary::Sigmoid: return map([=](Vector v) { return times_sigmoid(one, v); });
    case Unary::Swish: return map([=](Vector v) { return times_sigmoid(v, hn::Mul(alpha, v)); });
    case Unary::Tanh: return map([](Vector v) { return tanh(v); });
    case Unary::Gelu: return map([](Vector v) { return gelu(v); });
    case Unary::GeluTanh: return map([](Vector v) { return gelu_tanh(v); });
    case Unary::Erf: return map([](Vector v) { return erf(v); });
    case Unary::Elu:
      // Highway's Expm1 is valid down to -104, and is -1 long before.
      return map([=](Vector v) {
        const Vector below = hn::Mul(alpha, hn::Expm1(kTag, hn::Min(hn::Max(v, splat(-30)), zero)));
        return hn::Mul(beta, hn::IfThenElse(hn::Lt(v, zero), below, v));
      });
    case Unary::Softplus: return map([](Vector v) { return softplus(v); });
    case Unary::Mish: return map([](Vector v) { return mish(v); });
    case Unary::Log:
      return map([](Vector v) {
        const auto is_normal = hn::And(hn::Ge(v, splat(0x1p-126F)), hn::Lt(v, splat(kInfinity)));
        return or_one_by_one(v, is_normal, [](Vector u) { return hn::Log(kTag, u); }, ::log);
      });
    case Unary::Sin:
      return map([](Vector v) {
        return or_one_by_one(v, is_small_angle(v), [](Vector u) { return hn::Sin(kTag, u); }, ::sin);
      });
    case Unary::Cos:
      return map([](Vector v) {
        return or_one_by_one(v, is_small_angle(v), [](Vector u) { return hn::Cos(kTag, u); }, ::cos);
      });
    case Unary::Exp:
      return map([](Vector v) {
        return with_tail(exp_in_range(v), hn::Neg(hn::Abs(v)), -87, [&] {
          // Highway's Exp is valid up to 104, and overflows to infinity from 89.
          return hn::Exp(kTag, hn::Min(v, splat(100)));
        });
      });
    case Unary::Sqrt: return map([](Vector v) { return hn::Sqrt(v); });
    case Unary::Square: return map([](Vector v) { return hn::Mul(v, v); });
    case Unary::Reciprocal: return map([=](Vector v) { return hn::Div(one, v); });
    case Unary::Abs: return map([](Vector v) { return hn::Abs(v); });
    case Unary::Neg: return map([](Vector v) { return hn::Neg(v); });
  }
}

inline void binary(Binary operation, const RowSource& a, const RowSource& b, const RowTarget& target) {
  const auto map = [&](const auto& function) { map_rows(a, b, target, function); };
  switch (operation) {
    case Binary::Add: return map([](Vector left, Vector right) { return hn::Add(left, right); });
    case Binary::Sub: return map([](Vector left, Vector right) { return hn::Sub(left, right); });
    case Binary::Mul: return map([](Vector left, Vector right) { return hn::Mul(left, right); });
    case Binary::Div: return map([](Vector left, Vector right) { return hn::Div(left, right); });
    case Binary::Max: return map([](Vector left, Vector right) { return maximum(left, right); });
    case Binary::Min: return map([](Vector left, Vector right) { return minimum(left, right); });
    case Binary::PRelu:
      return map(
          [](Vector x, Vector slope) { return hn::IfThenElse(hn::Gt(x, hn::Zero(kTag)), x, hn::Mul(x, slope)); });
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
