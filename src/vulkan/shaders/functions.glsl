// Elementwise functions, accurate relative to their result. Vulkan's own logarithm and sine promise only an absolute
// error, and its tanh may overflow.

float log_one_plus_small(float x) {
  const float s = x / (2 + x), z = s * s;
  return 2 * s * (1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9)))));
}

float log_one_plus(float x) { return abs(x) < 0.3 ? log_one_plus_small(x) : log(1 + x); }

float logarithm(float x) {
  if (x <= 0) return x == 0 ? -infinity() : uintBitsToFloat(0x7FC00000u);
  return abs(x - 1) < 0.3 ? log_one_plus_small(x - 1) : log(x);
}

float exp_minus_one(float x) {
  if (abs(x) > 0.25) return exp(x) - 1;
  return x * (1 + x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720))))));
}

// Unlike clamp(), this passes NaN on.
float bounded(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

float hyperbolic_tangent(float x) {
  const float e = exp_minus_one(2 * bounded(x, -10, 10));
  return e / (e + 2);
}

float sigmoid(float x) {
  const float e = exp(-abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

float softplus(float x) { return (x < 0 ? 0 : x) + log_one_plus(exp(-abs(x))); }

// A Chebyshev fit, with a relative error of 1.2e-7.
float erf_complement(float x) {
  const float t = 1 / (1 + abs(x) / 2);
  const float high = 0.27886807 + t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277)));
  const float fit = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * high)));
  const float tail = t * exp(t * fit - 1.26551223 - x * x);
  return x < 0 ? 2 - tail : tail;
}

float error_function(float x) {
  const float z = x * x;
  if (z > 0.25) return 1 - erf_complement(x);
  return 1.12837917 * x * (1 - z * (1. / 3 - z * (1. / 10 - z * (1. / 42 - z * (1. / 216 - z * (1. / 1320))))));
}

// The sine of x plus some quarter turns. Integer arithmetic on the bits of 2/pi reduces any x exactly.
float sine(float x, uint quarters) {
  const uint bits = floatBitsToUint(abs(x));
  if (bits >= 0x7F800000u) return uintBitsToFloat(0x7FC00000u);
  float rest = abs(x);
  uint quadrant = 0;
  if (rest > 0.75) {
    const uint kTwoOverPi[8] = {0, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                                0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};
    const uint start = (bits >> 23) - 120, word = start / 32, shift = start % 32;
    const uvec2 window = uvec2(kTwoOverPi[word], kTwoOverPi[word + 1]) << shift |
                         uvec2(kTwoOverPi[word + 1], kTwoOverPi[word + 2]) >> 1 >> (31 - shift);
    const uint mantissa = bits & 0x7FFFFFu | 0x800000u;
    uint high, low;
    umulExtended(mantissa, window.y, high, low);
    high += mantissa * window.x;
    quadrant = (high + 0x20000000u) >> 30;
    rest = (float(int(high - (quadrant << 30))) + float(low) / 4294967296.) * (1.57079632679 / 1073741824.);
  }
  if (x < 0) rest = -rest;
  quadrant = (x < 0 ? -quadrant : quadrant) + quarters;
  const float z = rest * rest;
  const float y = quadrant % 2 == 0 ? rest * (1 - z * (1. / 6 - z * (1. / 120 - z * (1. / 5040 - z * (1. / 362880)))))
                                    : 1 - z * (1. / 2 - z * (1. / 24 - z * (1. / 720 - z * (1. / 40320))));
  return quadrant % 4 < 2 ? y : -y;
}

// To the nearest, and on a tie to the even one. packHalf2x16 may round toward zero.
float rounded_to_half(float x) {
  if (is_nan(x)) return x;
  if (abs(x) >= 65520) return x < 0 ? -infinity() : infinity();
  if (abs(x) < 1. / 16384) return roundEven(x * 16777216.) / 16777216.;
  const uint bits = floatBitsToUint(x);
  return uintBitsToFloat((bits + 0xFFFu + (bits >> 13 & 1u)) & ~0x1FFFu);
}

float power(float x, float y) {
  if (y == 2 || y == 3) return x * x * (y == 3 ? x : 1);
  if (y == 0 || x == 1) return 1;
  const bool is_whole = y == floor(y);
  if (x < 0 && !is_whole && x != -infinity()) return uintBitsToFloat(0x7FC00000u);
  const float magnitude = x == 0 ? (y > 0 ? 0 : infinity()) : exp(y * logarithm(abs(x)));
  return x < 0 && is_whole && y / 2 != floor(y / 2) ? -magnitude : magnitude;
}

// The functions that can follow a product.
float activate(int function, float x, float alpha, float beta) {
  switch (function) {
    case kClamp: return bounded(x, alpha, beta);
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kHardSigmoid: return bounded(alpha * x + beta, 0, 1);
    case kHardSwish: return x * bounded(x / 6 + 0.5, 0, 1);
    case kSigmoid: return sigmoid(x);
    case kSwish: return x * sigmoid(alpha * x);
    case kTanh: return hyperbolic_tangent(x);
    case kGelu: return x / 2 * erf_complement(-0.70710678 * x);
    case kGeluTanh: return x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x));
    case kErf: return error_function(x);
    case kElu: return beta * (x < 0 ? alpha * exp_minus_one(x) : x);
    case kSoftplus: return softplus(x);
    case kMish: return x * hyperbolic_tangent(softplus(x));
    case kExp: return exp(x);
    case kLog: return logarithm(x);
    case kSin:
    case kCos: return sine(x, function == kCos ? 1 : 0);
    case kSqrt: return sqrt(x);
    case kSquare: return x * x;
    case kReciprocal: return 1 / x;
    case kAbs: return abs(x);
    case kNeg: return -x;
  }
  return x;
}

float combine(int function, float a, float b) {
  switch (function) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kMax: return is_nan(b) ? b : is_nan(a) || a > b ? a : b;
    case kMin: return is_nan(b) ? b : is_nan(a) || a < b ? a : b;
  }
  return a > 0 ? a : a * b;
}
