// IEEE 754 arithmetic on any device.
//
// Vulkan rounds only sums and products correctly. It lets a device flush denormals, and lets a compiler reorder what is
// not `precise`. Comparisons and built-in functions need not heed NaN or infinity. Only a number's bits are safe.
#ifndef LOADSTONE_ARITHMETIC_GLSL
#define LOADSTONE_ARITHMETIC_GLSL

CONSTANT uint kSignBit = 0x80000000u, kInfinityBits = 0x7F800000u, kLeastNormalBits = 0x00800000u;

// These order magnitudes as the numbers do, with NaN above infinity.
uint magnitude_bits(float x) { return floatBitsToUint(x) & ~kSignBit; }
uint sign_bit(float x) { return floatBitsToUint(x) & kSignBit; }
// For exponents from -126 to 127.
float power_of_two(int exponent) { return intBitsToFloat((exponent + 127) << 23); }

float infinity() { return uintBitsToFloat(kInfinityBits); }
float not_a_number() { return uintBitsToFloat(0x7FC00000u); }
float magnitude(float x) { return uintBitsToFloat(magnitude_bits(x)); }
float negated(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ kSignBit); }
float with_sign_of(float x, float other) { return uintBitsToFloat(magnitude_bits(x) | sign_bit(other)); }

bool is_zero(float x) { return magnitude_bits(x) == 0; }
bool is_nan(float x) { return magnitude_bits(x) > kInfinityBits; }
bool is_finite(float x) { return magnitude_bits(x) < kInfinityBits; }
bool is_infinite(float x) { return magnitude_bits(x) == kInfinityBits; }
bool is_finite_nonzero(float x) { return magnitude_bits(x) - 1 < kInfinityBits - 1; }
bool is_positive(float x) { return floatBitsToUint(x) - 1 < kInfinityBits; }
bool is_negative(float x) { return is_positive(negated(x)); }
bool is_smaller(float x, float limit) { return magnitude_bits(x) < floatBitsToUint(limit); }

int rank_of(float x) { return sign_bit(x) != 0 ? -int(magnitude_bits(x)) : floatBitsToInt(x); }
bool are_ordered(float a, float b) { return max(magnitude_bits(a), magnitude_bits(b)) <= kInfinityBits; }
#ifdef HAS_IEEE_FUNCTIONS
bool is_less(float a, float b) { return a < b; }
bool is_equal(float a, float b) { return a == b; }
#else
bool is_less(float a, float b) { return are_ordered(a, b) && rank_of(a) < rank_of(b); }
bool is_equal(float a, float b) { return are_ordered(a, b) && rank_of(a) == rank_of(b); }
#endif

// NaN may win or lose.
#ifdef HAS_IEEE_FUNCTIONS
float higher(float a, float b) { return max(a, b); }
#else
float higher(float a, float b) { return rank_of(a) < rank_of(b) ? b : a; }
#endif

// These three pass NaN on.
float maximum(float a, float b) { return is_nan(b) || is_less(a, b) ? b : a; }
float minimum(float a, float b) { return is_nan(b) || is_less(b, a) ? b : a; }
float bounded(float x, float low, float high) {
  const float raised = is_less(x, low) ? low : x;
  return is_less(high, raised) ? high : raised;
}

// fraction * 2^exponent: a float that neither overflows nor underflows. The fraction's magnitude is in [1, 2), unless
// it is zero, with the exponent -kFarExponent, or is not finite, with kFarExponent.
struct Wide {
  float fraction;
  int exponent;
};

CONSTANT int kFarExponent = 1 << 28;

// x * 2^exponent, where x is not denormal.
Wide normalized(float x, int exponent) {
  const uint bits = floatBitsToUint(x);
  const bool is_usual = is_finite_nonzero(x);
  return Wide(is_usual ? uintBitsToFloat(bits & ~kInfinityBits | 0x3F800000u) : x,
              is_usual ? exponent + int(bits >> 23 & 255u) - 127 : is_zero(x) ? -kFarExponent : kFarExponent);
}

Wide widen(float x) {
  const bool is_denormal = magnitude_bits(x) < kLeastNormalBits;
  return normalized(is_denormal ? with_sign_of(float(floatBitsToInt(x) & 0x7FFFFF), x) : x, is_denormal ? -149 : 0);
}

// The fraction's magnitude times 2^23.
uint significand(Wide x) { return floatBitsToUint(x.fraction) & 0x7FFFFFu | 0x800000u; }

// The float nearest to digits * 2^exponent, or on a tie the even one. There are 26 to 30 digits, and the last is set if
// any that were dropped before were.
float rounded(uint sign, uint digits, int exponent) {
  const int top = findMSB(digits);
  const int dropped = min(max(top - 23, -149 - exponent), 31);
  const uint kept = (digits + (1u << dropped - 1) - 1 + (digits >> dropped & 1u)) >> dropped;
  return uintBitsToFloat(sign | min((uint(clamp(top + exponent + 126, 0, 254)) << 23) + kept, kInfinityBits));
}

float narrow(Wide x) {
#ifdef HAS_IEEE_FUNCTIONS
  // Only the second product rounds.
  const int exponent = clamp(x.exponent, -160, 160);
  return x.fraction * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
#else
  const float nearest = rounded(sign_bit(x.fraction), significand(x) << 2, x.exponent - 25);
  return is_finite_nonzero(x.fraction) ? nearest : x.fraction;
#endif
}

Wide plus(Wide a, Wide b) {
  const int top = max(a.exponent, b.exponent);
  // 2^-127 comes out as zero.
  precise const float sum =
      a.fraction * power_of_two(max(a.exponent - top, -127)) + b.fraction * power_of_two(max(b.exponent - top, -127));
  return normalized(sum, top);
}

Wide times(Wide a, Wide b) {
  precise const float product = a.fraction * b.fraction;
  return normalized(product, clamp(a.exponent + b.exponent, -kFarExponent / 2, kFarExponent / 2));
}

// These give the nearest float.

float quotient(Wide a, Wide b) {
  const uint sign = sign_bit(a.fraction) ^ sign_bit(b.fraction);
  // The device's estimate is off by up to 21. So the remainder fits in 32 bits, and puts it right.
  const int divisor = int(significand(b));
  int digits = int(float(significand(a)) / float(divisor) * power_of_two(26));
  const int dividend = int(significand(a) << 26);
  digits += int(floor(float(dividend - digits * divisor) / float(divisor)));
  const int rest = dividend - digits * divisor;
  digits += int(rest >= divisor) - int(rest < 0);
  const float nearest = rounded(sign, uint(digits) | uint(dividend != digits * divisor), a.exponent - b.exponent - 26);

  const bool is_undefined = !are_ordered(a.fraction, b.fraction) || a.exponent == b.exponent;
  const float limit =
      is_undefined ? not_a_number() : uintBitsToFloat(sign | (a.exponent > b.exponent ? kInfinityBits : 0));
  return is_finite_nonzero(a.fraction) && is_finite_nonzero(b.fraction) ? nearest : limit;
}

float square_root(Wide x) {
  // As in the quotient.
  const uint scaled = significand(x) << (x.exponent & 1);
  int digits = int(sqrt(float(scaled) * 2) * power_of_two(12));
  const int square = int(scaled << 25);
  digits += int(floor(float(square - digits * digits) / float(2 * digits)));
  const int rest = square - digits * digits;
  digits += int(rest > 2 * digits) - int(rest < 0);
  const float nearest = rounded(0, uint(2 * digits) | uint(square != digits * digits), (x.exponent >> 1) - 25);
  return is_negative(x.fraction) ? not_a_number() : is_finite_nonzero(x.fraction) ? nearest : x.fraction;
}

// x * 2^149 and back, for numbers under 2^-99.
float in_least_units(float x) {
  const uint bits = floatBitsToUint(x);
  return magnitude_bits(x) < kLeastNormalBits ? with_sign_of(float(int(bits & 0x7FFFFFu)), x)
                                              : uintBitsToFloat(bits + (149u << 23));
}
float from_least_units(float x) {
  return uintBitsToFloat(is_smaller(x, power_of_two(23)) ? sign_bit(x) | uint(int(magnitude(x)))
                                                         : floatBitsToUint(x) - (149u << 23));
}

float add(float a, float b) {
  // Beside a larger number a denormal is rounded away, and no denormal can result.
  const bool is_tiny =
      !kKeepsDenormals && max(magnitude_bits(a), magnitude_bits(b)) < floatBitsToUint(power_of_two(-100));
  precise float sum = a + b;
  if (is_tiny) {
    precise const float units = in_least_units(a) + in_least_units(b);
    sum = from_least_units(units);
  }
  return sum;
}

float subtract(float a, float b) { return add(a, negated(b)); }

float multiply(float a, float b) {
  precise float product = a * b;
  // A flushed factor or result shows as zero, or beside an infinity as NaN.
  if (!kKeepsDenormals && !is_finite_nonzero(product) && min(magnitude_bits(a), magnitude_bits(b)) != 0) {
    const Wide x = widen(a), y = widen(b);
    uint high, low;
    umulExtended(significand(x), significand(y), high, low);
    precise const float limit = x.fraction * y.fraction;
    const uint digits = high << 12 | low >> 20 | uint(low << 12 != 0);
    product = is_finite(limit) ? rounded(sign_bit(limit), digits, x.exponent + y.exponent - 26) : limit;
  }
  return product;
}

#ifdef HAS_IEEE_FUNCTIONS
float divide(float a, float b) { return a / b; }
float square_root(float x) { return sqrt(x); }
#else
float divide(float a, float b) { return quotient(widen(a), widen(b)); }
float square_root(float x) { return square_root(widen(x)); }
#endif

// A mean of finite numbers is finite, though their sum was rounded up.
float mean_of(Wide sum, Wide count) {
  const float mean = quotient(sum, count);
  return is_infinite(mean) && is_finite(sum.fraction) ? uintBitsToFloat(floatBitsToUint(mean) - 1) : mean;
}

#endif
