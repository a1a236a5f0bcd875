// Elementwise functions, accurate relative to their result, down to the denormals. Vulkan's own logarithm and sine
// promise only an absolute error, and its exponential need not even give 1 for 0.
#ifndef LOADSTONE_FUNCTIONS_GLSL
#define LOADSTONE_FUNCTIONS_GLSL
#include "arithmetic.glsl"

// Below this, x^2 is lost beside 1.
CONSTANT float kLinearBelow = 1. / 8192;
CONSTANT float kLogOfTwo = 0.693147181, kBitsPerNat = 1.44269504;

// (exp(x) - 1) / x, for |x| < 0.35.
float exp_slope(float x) {
  return 1 + x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720 + x * (1. / 5040))))));
}

// Beyond this power of e, a product with any float is zero or infinite.
CONSTANT float kLongestPower = 200;

Wide wide_exponential(float x) {
  const bool is_near = is_smaller(x, kLongestPower);
  const float near = is_near ? x : 0;
  const float doublings = roundEven(near * kBitsPerNat);
  // The first part of log(2) is short enough for an exact product.
  precise const float rest = near - doublings * 0.693359375 + doublings * 2.12194440e-4;
  const float limit = is_nan(x) ? x : sign_bit(x) != 0 ? 0 : infinity();
  return normalized(is_near ? 1 + rest * exp_slope(rest) : limit, int(doublings));
}

float exponential(float x) { return narrow(wide_exponential(x)); }

float exp_minus_one(float x) { return is_smaller(x, 0.35) ? multiply(x, exp_slope(x)) : exponential(x) - 1; }

// log(1 + x) / x, for x from -0.3 to 0.42.
float log_slope(float x) {
  const float half_slope = 1 / (2 + x), z = x * half_slope * (x * half_slope);
  return 2 * half_slope * (1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9)))));
}

// The logarithm of a finite magnitude other than zero is x * log(2) + y.
vec2 logarithm_parts(Wide x) {
  const bool halves = !is_smaller(x.fraction, 1.41421356);
  precise const float rest = magnitude(x.fraction) * (halves ? 0.5 : 1) - 1;
  return vec2(x.exponent + int(halves), rest * log_slope(rest));
}

float logarithm(Wide x) {
  const vec2 parts = logarithm_parts(x);
  if (is_negative(x.fraction)) return not_a_number();
  return is_zero(x.fraction) ? -infinity() : is_finite(x.fraction) ? parts.x * kLogOfTwo + parts.y : x.fraction;
}

// For x that is not negative. A choice between x and a plain product with x would not keep denormals, since a compiler
// may multiply by a choice of factors instead.
float log_one_plus(float x) {
  return is_smaller(x, 0.42) ? multiply(x, log_slope(x)) : logarithm(normalized(1 + x, 0));
}

float hyperbolic_tangent(float x) {
  const float e = exp_minus_one(2 * (is_smaller(x, 10) ? magnitude(x) : 0));
  return is_nan(x) || is_smaller(x, kLinearBelow) ? x : with_sign_of(is_smaller(x, 10) ? divide(e, e + 2) : 1, x);
}

OUTLINED float capped(float x, float cap) { return cap * hyperbolic_tangent(x / cap); }

// The angle is brought to within pi / 8 of a multiple of pi / 4, where the series is short.
float arc_tangent(float x) {
  const float size = magnitude(x), quarter_turn = 1.57079633;
  const bool is_steep = !is_smaller(x, 2.41421356), is_flat = is_smaller(x, 0.41421356);
  const float t = is_flat ? size : is_steep ? divide(-1, size) : divide(size - 1, size + 1), z = t * t;
  const float tail = 1. / 9 - z * (1. / 11 - z * (1. / 13 - z * (1. / 15)));
  const float rest = t * (1 - z * (1. / 3 - z * (1. / 5 - z * (1. / 7 - z * tail))));
  const float angle = (is_flat ? 0 : is_steep ? quarter_turn : 0.5 * quarter_turn) + rest;
  return is_nan(x) || is_smaller(x, kLinearBelow) ? x : with_sign_of(angle, x);
}

Wide sigmoid(float x) {
  const Wide tail = wide_exponential(with_sign_of(x, -1));
  const Wide above = sign_bit(x) != 0 ? tail : Wide(1, 0);
  return normalized(divide(above.fraction, 1 + narrow(tail)), above.exponent);
}

float softplus(float x) { return add(is_negative(x) ? 0 : x, log_one_plus(exponential(with_sign_of(x, -1)))); }

// erfc(|x|) is t * exp(this), for t = 1 / (1 + |x| / 2). It is a Chebyshev fit, with a relative error of 1.2e-7.
float erf_tail_power(float x, float t) {
  const float high = 0.27886807 + t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277)));
  const float fit = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * high)));
  return t * fit - 1.26551223 - x * x;
}

Wide erf_tail(float x) {
  const float t = 1 / (1 + (is_smaller(x, kLongestPower) ? magnitude(x) : 0) * 0.5);
  const Wide decay = wide_exponential(erf_tail_power(x, t));
  return normalized(t * decay.fraction, decay.exponent);
}

float error_function(float x) {
  if (!is_smaller(x, 0.5)) return with_sign_of(1 - narrow(erf_tail(x)), x);
  const float z = x * x;
  return multiply(x,
                  1.12837917 * (1 - z * (1. / 3 - z * (1. / 10 - z * (1. / 42 - z * (1. / 216 - z * (1. / 1320)))))));
}

Wide normal_distribution(float x) {
  const Wide tail = erf_tail(0.70710678 * x);
  return sign_bit(x) != 0 ? normalized(0.5 * tail.fraction, tail.exponent) : normalized(1 - 0.5 * narrow(tail), 0);
}

// tanh(softplus(x)), which is n / (n + 2) for n = exp(x) * (exp(x) + 2).
Wide mish_gate(float x) {
  const Wide growth = wide_exponential(minimum(x, 20));
  const float e = narrow(growth);
  return normalized(divide(growth.fraction * (e + 2), e * (e + 2) + 2), growth.exponent);
}

// A gate may be far below the denormals while its product is not.
float gated(float x, Wide gate) { return narrow(times(widen(x), gate)); }

// Nearly all arguments are moderate. For those, the device's own exponential is within 4e-6, and no number is denormal.
CONSTANT float kModeratePower = 32;

float times_sigmoid(float x, float argument) {
  if (is_smaller(argument, kModeratePower)) return multiply(x, rough_inverse(1 + exp(-argument)));
  return gated(x, sigmoid(argument));
}

float gelu(float x) {
  if (!is_smaller(x, 7)) return is_positive(x) ? x : gated(x, normal_distribution(x));
  const float t = rough_inverse(1 + 0.35355339 * abs(x)), tail = 0.5 * t * exp(erf_tail_power(0.70710678 * x, t));
  return multiply(x, sign_bit(x) != 0 ? tail : 1 - tail);
}

CONSTANT uint kTwoOverPi[8] = {0,           0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                               0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};

// The sine of x plus some quarter turns. Integer arithmetic on the bits of 2/pi reduces any x exactly.
float sine(float x, uint quarters) {
  if (!is_finite(x)) return not_a_number();
  if (is_smaller(x, kLinearBelow)) return quarters == 0 ? x : 1;
  const uint bits = magnitude_bits(x);
  float rest = abs(x);
  uint quadrant = 0;
  if (rest > 0.75) {
    const uint start = (bits >> 23) - 120, word = start / 32, shift = start % 32;
    const uvec2 window = uvec2(kTwoOverPi[word], kTwoOverPi[word + 1]) << shift |
                         uvec2(kTwoOverPi[word + 1], kTwoOverPi[word + 2]) >> 1 >> (31 - shift);
    const uint beyond = kTwoOverPi[word + 2] << shift | kTwoOverPi[word + 3] >> 1 >> (31 - shift);
    const uint mantissa = bits & 0x7FFFFFu | 0x800000u;
    uint high, low;
    umulExtended(mantissa, window.y, high, low);
    uint lower, ignored, overflow;
    umulExtended(mantissa, beyond, lower, ignored);
    low = uaddCarry(low, lower, overflow);
    high += mantissa * window.x + overflow;
    quadrant = (high + 0x20000000u) >> 30;
    // Just below a quarter turn, the two words would cancel unless both count down.
    const int carry = int(low >> 31);
    precise const float turns = float(int(high - (quadrant << 30)) + carry) + float(int(low)) * power_of_two(-32);
    rest = turns * (1.57079632679 / 1073741824.);
  }
  if (x < 0) rest = -rest;
  quadrant = (x < 0 ? -quadrant : quadrant) + quarters;
  const float z = rest * rest;
  const float y = quadrant % 2 == 0 ? rest * (1 - z * (1. / 6 - z * (1. / 120 - z * (1. / 5040 - z * (1. / 362880)))))
                                    : 1 - z * (1. / 2 - z * (1. / 24 - z * (1. / 720 - z * (1. / 40320))));
  return quadrant % 4 < 2 ? y : -y;
}

// The function is kFloor, kCeil or kRound.
float whole_number(int function, float x) {
  const float normal = is_finite_nonzero(x) && is_smaller(x, 0.25) ? with_sign_of(0.25, x) : x;
  const float whole = function == kFloor ? floor(normal) : function == kCeil ? ceil(normal) : roundEven(normal);
  return is_smaller(x, power_of_two(23)) ? with_sign_of(whole, x) : x;
}

bool is_whole(float x) { return is_equal(x, whole_number(kFloor, x)); }

// |x|^y for finite numbers other than zero.
float finite_power(float x, float y) {
  // Small multiples of a half take products, which are exact wherever the result is.
  if (is_smaller(y, 160) && !is_smaller(y, 0.5) && is_whole(2 * y)) {
    Wide base = widen(magnitude(x));
    Wide product = is_whole(y) ? Wide(1, 0) : widen(square_root(base));
    // A loop that remained would keep Mesa from unrolling the steps of a map.
    UNROLL for (int bit = 0; bit < 8; ++bit, base = times(base, base)) {
      if ((int(magnitude(y)) >> bit & 1) != 0) product = times(product, base);
    }
    return sign_bit(y) != 0 ? quotient(Wide(1, 0), product) : narrow(product);
  }
  const vec2 parts = logarithm_parts(widen(x));
  const float bits = bounded(y * (parts.x + parts.y * kBitsPerNat), -kLongestPower, kLongestPower);
  precise const float rest = (bits - roundEven(bits)) * kLogOfTwo;
  return narrow(normalized(1 + rest * exp_slope(rest), int(roundEven(bits))));
}

// With the special cases of C's pow.
float power(float x, float y) {
  if (is_zero(y) || is_equal(x, 1) || is_equal(x, -1) && is_infinite(y)) return 1;
  if (!are_ordered(x, y) || is_negative(x) && is_finite(x) && !is_whole(y)) return not_a_number();
  const float limit = is_smaller(x, 1) == is_positive(y) ? 0 : infinity();
  const float size = is_finite_nonzero(x) && is_finite(y) ? finite_power(x, y) : limit;
  return is_whole(y) && !is_whole(0.5 * y) ? with_sign_of(size, x) : size;
}

// The functions that can follow a product.
float activate(int function, float x, float alpha, float beta) {
  switch (function) {
    case kClamp: return bounded(x, alpha, beta);
    case kLeakyRelu: return is_negative(x) ? multiply(alpha, x) : x;
    case kHardSigmoid: return bounded(add(multiply(alpha, x), beta), 0, 1);
    case kHardSwish: return multiply(x, bounded(add(x, 3) * (1. / 6), 0, 1));
    case kSigmoid: return times_sigmoid(1, x);
    case kSwish: return times_sigmoid(x, multiply(alpha, x));
    case kTanh: return hyperbolic_tangent(x);
    case kGelu: return gelu(x);
    case kGeluTanh: return times_sigmoid(x, 1.59576912 * (x + 0.044715 * x * x * x));
    case kErf: return error_function(x);
    case kElu: return multiply(beta, is_negative(x) ? multiply(alpha, exp_minus_one(x)) : x);
    case kSoftplus: return softplus(x);
    case kMish: return gated(x, mish_gate(x));
    case kExp: return exponential(x);
    case kLog: return logarithm(widen(x));
    case kSin:
    case kCos: return sine(x, function == kCos ? 1 : 0);
    case kSqrt: return square_root(x);
    case kSquare: return multiply(x, x);
    case kReciprocal: return divide(1, x);
    case kAbs: return magnitude(x);
    case kNeg: return negated(x);
  }
  return x;
}

float combine(int function, float a, float b) {
  switch (function) {
    case kAdd: return add(a, b);
    case kSub: return subtract(a, b);
    case kMul: return multiply(a, b);
    case kDiv: return divide(a, b);
    case kMax: return maximum(a, b);
    case kMin: return minimum(a, b);
  }
  return is_positive(a) ? a : multiply(a, b);
}

float inverse_deviation(float a, float b, float epsilon) {
  const Wide variance = plus(times(widen(a), widen(a)), times(widen(b), widen(negated(b))));
  return divide(1, square_root(plus(variance, widen(epsilon))));
}

float scaled_distance(float a, float b, float c) {
  const float distance = subtract(a, b);
  precise const float halved = 0.5 * a - 0.5 * b;
  const bool overflows = is_infinite(distance);
  const float product = multiply(overflows ? halved : distance, c);
  return overflows ? 2 * product : product;
}

// Any function but kMeanOfInputs.
OUTLINED float apply(int function, float a, float b, float c, float alpha, float beta) {
  if (function <= kNeg) return activate(function, a, alpha, beta);
  switch (function) {
    case kAffine: return add(multiply(alpha, a), beta);
    case kConstant: return alpha;
    case kFloor:
    case kCeil:
    case kRound: return whole_number(function, a);
    case kSign: return is_positive(a) ? 1 : is_negative(a) ? -1 : a;
    case kAtan: return arc_tangent(a);
    case kToBool: return float(!is_zero(a));
    case kIsNan: return float(is_nan(a));
    case kIsInfinite: return !is_infinite(a) ? 0 : is_negative(a) ? alpha : beta;
    case kPow: return power(a, b);
    case kEqual: return float(is_equal(a, b));
    case kLess: return float(is_less(a, b));
    case kLessOrEqual: return float(is_less(a, b) || is_equal(a, b));
    case kInverseDeviation: return inverse_deviation(a, b, alpha);
    case kQuantize: return is_nan(a) ? alpha : bounded(whole_number(kRound, a) + b, alpha, beta);
    case kWhere: return is_zero(a) ? c : b;
    case kScaledDistance: return scaled_distance(a, b, c);
  }
  return combine(function, a, b);
}

#endif
