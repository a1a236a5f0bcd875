// The transcendental functions that Highway lacks, or that are hot enough to deserve a narrower form.
// Each polynomial is a weighted minimax fit over the range that its comment gives.
#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Coefficients from the highest power down.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float highest, Rest... rest) {
  Vector sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

// exp(x) for -87 <= x <= 88, where the result is a normal number.
HWY_INLINE Vector exp_in_range(Vector x) {
  // Adding 1.5 * 2^23 rounds x / ln 2 to an integer n in the low bits. With the bias added too, a shift makes 2^n.
  const Vector rounder = splat(0x1.8p23F + 127);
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

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Vector one = splat(1);
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(kTag)), small, one), hn::Add(one, small));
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
  // log(P(N > a)) for 0 <= a <= 6. From there on, the term is under 6e-9.
  const Vector tail =
      exp_in_range(polynomial(a, -6.226473550e-7F, 1.075071416e-5F, -4.919031603e-5F, -2.881105063e-4F, 5.144543746e-3F,
                              -3.655371449e-2F, -3.182468796e-1F, -7.978912427e-1F, -6.931470698e-1F));
  return hn::Sub(hn::IfThenZeroElse(hn::Lt(x, hn::Zero(kTag)), x),
                 hn::IfThenElseZero(hn::Lt(a, splat(6)), hn::Mul(a, tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), and here 2u = sqrt(8 / pi) (x + 0.044715 x^3).
HWY_INLINE Vector gelu_tanh(Vector x) {
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F * 0.044715F, 1.59576912F))));
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
