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

// 2^kShift exp(x), where that is a normal number. With no shift, that is for -87 <= x <= 88.
template <int kShift = 0>
HWY_INLINE Vector exp_in_range(Vector x) {
  // x / ln 2 is rounded to n. With the exponent's bias added too, a shift makes 2^n.
  const Vector rounder = splat(kRounder + 127 + kShift);
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vector n = hn::Sub(shifted, rounder);
  const Vector power = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted)));
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Vector r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  // exp(r) for |r| <= ln 2 / 2.
  return hn::Mul(power,
                 polynomial(r, 1.395050835e-3F, 8.368901574e-3F, 4.166620562e-2F, 1.666651875e-1F, 0.5F, 1.0F, 1.0F));
}

// kExponentialsFactor x exp(x) for x <= 0 or NaN. Below -104, exp(x) rounds to 0.
HWY_INLINE Vector scaled_exp_of_negative(Vector x) {
  constexpr int kShift = 32;
  static_assert(kExponentialsFactor == uint64_t{1} << kShift);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-104.0F)), exp_in_range<kShift>(x));
}

// factor x exp(x) for x <= 0. It multiplies by the root twice, so that only the result may be a denormal.
HWY_INLINE Vector times_small_exp(Vector factor, Vector x) {
  const Vector root = hn::IfThenZeroElse(hn::Lt(x, splat(-174.0F)), exp_in_range(hn::Mul(x, splat(0.5F))));
  return hn::Mul(hn::Mul(factor, root), root);
}

// `y`, but tail() where x is below `limit`. That is rare, so a vector without such a lane does not pay for it.
template <class Tail>
HWY_INLINE Vector with_tail(Vector y, Vector x, float limit, const Tail& tail) {
  const auto is_far = hn::Lt(x, splat(limit));
  return HWY_LIKELY(hn::AllFalse(kTag, is_far)) ? y : hn::IfThenElse(is_far, tail(), y);
}

// factor x sigmoid(x)
HWY_INLINE Vector times_sigmoid(Vector factor, Vector x) {
  const Vector y = hn::Div(factor, hn::Add(splat(1), exp_in_range(clamp(hn::Neg(x), splat(-87.0F), splat(87)))));
  return with_tail(y, x, -87, [&] { return times_small_exp(factor, x); });
}

// tanh(x) / x is a ratio of polynomials in x^2, for |x| <= 9. From there on, tanh rounds to 1.
HWY_INLINE Vector tanh(Vector x) {
  const Vector held = clamp(x, splat(-9.0F), splat(9));
  const Vector square = hn::Mul(held, held);
  const Vector above = polynomial(square, 1.341982525e-8F, 2.066126399e-5F, 3.498996142e-3F, 1.338398010e-1F, 1.0F);
  const Vector below = polynomial(square, 7.804730444e-7F, 3.291038447e-4F, 2.589020692e-2F, 4.671730101e-1F, 1.0F);
  // Beyond 9, the factor x carries the ratio past 1.
  return clamp(hn::Mul(x, hn::Div(above, below)), splat(-1.0F), splat(1));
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
  // log2(P(N > a)) for 0 <= a <= 7.
  const Vector power = polynomial(a, -1.195801073e-7F, 1.224082554e-6F, 3.074994249e-5F, -7.743776103e-4F,
                                  8.089029062e-3F, -5.337975963e-2F, -4.588393600e-1F, -1.151163268F, -9.999985062e-1F);
  const Vector shifted = hn::Add(power, splat(kRounder));
  const Vector tail = times_power_of_two(power_of_fraction(hn::Sub(power, hn::Sub(shifted, splat(kRounder)))), shifted);
  const Vector y = hn::Sub(hn::IfThenZeroElse(hn::Lt(x, hn::Zero(kTag)), x),
                           hn::IfThenElseZero(hn::Le(a, splat(7)), hn::Mul(a, tail)));
  return with_tail(y, x, -7, [&] {
    // The asymptotic series of P(N > a) over the density at a. Its next term is under 2e-5 of the sum.
    const Vector inverse = hn::Div(splat(1), a);
    const Vector ratio = hn::Mul(inverse, polynomial(hn::Mul(inverse, inverse), -15.0F, 3.0F, -1.0F, 1.0F));
    return times_small_exp(hn::Mul(hn::Mul(x, ratio), splat(0.398942280F)), hn::Mul(hn::Mul(x, splat(0.5F)), a));
  });
}

// log(1 + exp(x)) = max(x, 0) + log(1 + e) for e = exp(-|x|), and that logarithm is 2 atanh(e / (2 + e)).
HWY_INLINE Vector softplus(Vector x) {
  const Vector small = hn::Mul(scaled_exp_of_negative(hn::Neg(hn::Abs(x))), splat(1 / kExponentialsFactor));
  const Vector inverse = hn::Div(splat(1), hn::Add(small, splat(2)));
  const Vector z = hn::Mul(small, inverse);
  // The series of 2 atanh(z) / z in z^2. For z <= 1/3, its next term is under 2e-8 of the sum.
  const Vector series = polynomial(hn::Mul(z, z), 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  return hn::MulAdd(small, hn::Mul(inverse, series), hn::IfThenZeroElse(hn::Lt(x, hn::Zero(kTag)), x));
}

// tanh(softplus(x)) = n / (n + 2) for n = e (e + 2) and e = exp(x). From x = 20 on, that rounds to 1.
HWY_INLINE Vector mish(Vector x) {
  const Vector e = exp_in_range(clamp(x, splat(-86.0F), splat(20)));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return with_tail(hn::Mul(x, hn::Div(n, hn::Add(n, splat(2)))), x, -86, [&] { return times_small_exp(x, x); });
}

// (1 + tanh(u)) / 2 is sigmoid(2u), and here 2u = sqrt(8 / pi) (x + 0.044715 x^3).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F * 0.044715F, 1.59576912F)));
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
