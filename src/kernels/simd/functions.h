// The transcendental functions that Highway lacks, or that are hot enough to deserve a narrower form.
// Each polynomial is a weighted minimax fit over the range that its comment gives.
#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Coefficients from the highest power down. Two terms at a time make half as long a chain of dependent instructions,
// which is what limits these functions.
template <class... Floats>
HWY_INLINE Vector polynomial(Vector x, Floats... listed) {
  constexpr int kCount = sizeof...(listed);
  const float coefficients[] = {listed...};
  const auto pair = [&](int i) LOADSTONE_INLINE_LAMBDA {
    return hn::MulAdd(x, splat(coefficients[i]), splat(coefficients[i + 1]));
  };
  const Vector square = hn::Mul(x, x);
  Vector sum = kCount % 2 != 0 ? splat(coefficients[0]) : pair(0);
  LOADSTONE_UNROLL
  for (int i = 2 - kCount % 2; i < kCount; i += 2) sum = hn::MulAdd(sum, square, pair(i));
  return sum;
}

// Adding 1.5 * 2^23 rounds a number to an integer n in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

// value x 2^n, for a result that is a normal number.
HWY_INLINE Vector times_power_of_two(Vector value, Vector n_plus_rounder) {
  const hn::RebindToUnsigned<Tag> bits;
  return hn::BitCast(kTag, hn::Add(hn::BitCast(bits, value), hn::ShiftLeft<23>(hn::BitCast(bits, n_plus_rounder))));
}

// 2^f for |f| <= 1/2.
HWY_INLINE Vector power_of_fraction(Vector f) {
  return polynomial(f, 1.327648358e-3F, 9.675545373e-3F, 5.550713277e-2F, 2.402211965e-1F, 6.931469670e-1F, 1.0F);
}

// exp(x) for -87 <= x <= 88, where the result is a normal number.
HWY_INLINE Vector exp_in_range(Vector x) {
  // x / ln 2 is rounded to n. With the exponent's bias added too, a shift makes 2^n.
  const Vector rounder = splat(kRounder + 127);
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vector n = hn::Sub(shifted, rounder);
  const Vector power = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted)));
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Vector r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  // exp(r) for |r| <= ln 2 / 2.
  return hn::Mul(power,
                 polynomial(r, 1.395050835e-3F, 8.368901574e-3F, 4.166620562e-2F, 1.666651875e-1F, 0.5F, 1.0F, 1.0F));
}

// exp(x) for x <= 0 or NaN. Denormal results become 0.
HWY_INLINE Vector exp_of_negative(Vector x) { return hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)), exp_in_range(x)); }

// factor x sigmoid(x). Beyond its range, exp_in_range overflows to infinity up to 89, and the quotient is then 0.
HWY_INLINE Vector times_sigmoid(Vector factor, Vector x) {
  return hn::Div(factor, hn::Add(splat(1), exp_in_range(clamp(hn::Neg(x), splat(-87.0F), splat(89)))));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector one = splat(1);
  // erf(x) / x in powers of x^2, for |x| <= 1.
  const Vector inner = hn::Mul(x, polynomial(hn::Mul(x, x), 7.889122958e-5F, -8.020842432e-4F, 5.189535486e-3F,
                                             -2.685444468e-2F, 1.128360018e-1F, -3.761262714e-1F, 1.128379166F));
  // log(erfc(a)) for 1 <= a <= 4. From there on, erf rounds to 1.
  const Vector a = hn::Min(hn::Abs(x), splat(4));
  const Vector tail = exp_in_range(polynomial(a, 1.542346244e-4F, -2.639033963e-3F, 2.063099703e-2F, -1.006428869e-1F,
                                              -6.409158712e-1F, -1.125459371F, -7.335985547e-4F));
  return hn::IfThenElse(hn::Gt(hn::Abs(x), one), hn::CopySignToAbs(hn::Sub(one, tail), x), inner);
}

// x P(N < x) = max(x, 0) - |x| P(N > |x|) for a standard normal N. That form has no cancellation for negative x.
HWY_INLINE Vector gelu(Vector x) {
  const Vector a = hn::Abs(x);
  // log2(P(N > a)) for 0 <= a <= 6. From there on, the term is under 6e-9.
  const Vector power = polynomial(a, 2.947636437e-5F, -7.361412543e-4F, 7.966294607e-3F, -5.322405208e-2F,
                                  -4.589216078e-1F, -1.151148449F, -9.999989775e-1F);
  const Vector shifted = hn::Add(power, splat(kRounder));
  const Vector tail = times_power_of_two(power_of_fraction(hn::Sub(power, hn::Sub(shifted, splat(kRounder)))), shifted);
  return hn::Sub(hn::IfThenZeroElse(hn::Lt(x, hn::Zero(kTag)), x),
                 hn::IfThenElseZero(hn::Lt(a, splat(6)), hn::Mul(a, tail)));
}

// log(1 + exp(x)) = max(x, 0) + log(1 + e) for e = exp(-|x|), and that logarithm is 2 atanh(e / (2 + e)).
HWY_INLINE Vector softplus(Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Vector z = hn::Div(small, hn::Add(small, splat(2)));
  // The series of 2 atanh(z) / z in z^2. For z <= 1/3, its next term is under 2e-8 of the sum.
  const Vector series = polynomial(hn::Mul(z, z), 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  return hn::MulAdd(z, series, hn::IfThenZeroElse(hn::Lt(x, hn::Zero(kTag)), x));
}

// tanh(softplus(x)) = n / (n + 2) for n = e (e + 2) and e = exp(x). From x = 20 on, that rounds to 1.
HWY_INLINE Vector mish(Vector x) {
  const Vector e = hn::IfThenZeroElse(hn::Lt(x, splat(-87.0F)), exp_in_range(hn::Min(x, splat(20))));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), and here 2u = sqrt(8 / pi) (x + 0.044715 x^3).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F * 0.044715F, 1.59576912F)));
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
