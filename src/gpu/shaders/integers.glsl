// Integers of 64 bits, as their low and high words, since not every device has such a type. They wrap round.
//
// An element of any format is also such a pair: an integer is extended to 64 bits, and a float has the bits of its
// float32 in the low word.
#ifndef LOADSTONE_INTEGERS_GLSL
#define LOADSTONE_INTEGERS_GLSL
#include "arithmetic.glsl"

uvec2 extended(int x) { return uvec2(x, x >> 31); }
bool is_nought(uvec2 x) { return (x.x | x.y) == 0; }
bool is_below_zero(uvec2 x) { return int(x.y) < 0; }
bool is_unsigned_less(uvec2 a, uvec2 b) { return a.y < b.y || a.y == b.y && a.x < b.x; }
bool is_integer_less(uvec2 a, uvec2 b) { return is_unsigned_less(a ^ uvec2(0, kSignBit), b ^ uvec2(0, kSignBit)); }

uvec2 integer_sum(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
uvec2 opposite(uvec2 x) { return integer_sum(~x, extended(1)); }
uvec2 integer_size(uvec2 x) { return is_below_zero(x) ? opposite(x) : x; }

uvec2 wrapping_product(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// The quotient, rounded toward zero. The divisor is not zero.
uvec2 integer_quotient(uvec2 a, uvec2 b) {
  const uvec2 divisor = integer_size(b);
  uvec2 digits = integer_size(a), rest = uvec2(0);
  if ((digits.y | divisor.y) == 0) {
    digits.x /= divisor.x;
  } else {
    // The dividend's bits leave at the top as the quotient's come in at the bottom.
    DONT_UNROLL for (int i = 0; i < 64; ++i) {
      rest = uvec2(rest.x << 1 | digits.y >> 31, rest.y << 1 | rest.x >> 31);
      const bool fits = !is_unsigned_less(rest, divisor);
      if (fits) rest = integer_sum(rest, opposite(divisor));
      digits = uvec2(digits.x << 1 | uint(fits), digits.y << 1 | digits.x >> 31);
    }
  }
  return is_below_zero(a) != is_below_zero(b) ? opposite(digits) : digits;
}

// For kAdd, kSub, kMul, kMax and kMin.
uvec2 combine_integers(int function, uvec2 a, uvec2 b) {
  if (function == kMax || function == kMin) return is_integer_less(a, b) == (function == kMax) ? b : a;
  return function == kMul ? wrapping_product(a, b) : integer_sum(a, function == kSub ? opposite(b) : b);
}

// The nearest float32. If that is to be rounded again, to bfloat16, its last bit says whether any were lost.
float float_of_integer(uvec2 x, bool is_rounded_again) {
  if (x.y == extended(int(x.x)).y && x.x + (1u << 24) < 1u << 25) return float(int(x.x));
  const uvec2 size = integer_size(x);
  const uint high = size.y != 0 ? size.y : size.x, low = size.y != 0 ? size.x : 0;
  const int shift = 31 - findMSB(high);
  const uint top = high << shift | low >> 1 >> 31 - shift;
  const uint dropped = is_rounded_again ? 8u : 4u;
  const uint digits = (top >> dropped | uint((top << 32 - dropped | low << shift) != 0)) << dropped - 4;
  return rounded(x.y & kSignBit, digits, (size.y != 0 ? 36 : 4) - shift);
}

// As on the CPU, NaN and what is out of range give the least integer of that width.
uvec2 integer_of_float(float x, bool has_64_bits) {
  if (is_smaller(x, power_of_two(31))) return extended(int(x));
  if (!has_64_bits) return extended(int(kSignBit));
  if (!is_smaller(x, power_of_two(63))) return uvec2(0, kSignBit);
  const Wide wide = widen(x);
  const int shift = wide.exponent - 23;
  const uint digits = significand(wide);
  const uvec2 size = shift < 32 ? uvec2(digits << shift, digits >> 32 - shift) : uvec2(0, digits << shift - 32);
  return sign_bit(x) != 0 ? opposite(size) : size;
}

bool is_float(int format) { return format <= kBfloat16; }
uvec2 pair_of(float x) { return uvec2(floatBitsToUint(x), 0); }
float float_in(uvec2 pair) { return uintBitsToFloat(pair.x); }

uvec2 pair_in_word(int format, uint word, int index) {
  if (format == kWord) return uvec2(word, 0);
  if (is_float(format)) return pair_of(element_of(format, word, index));
  return extended(format == kInt32 ? int(word) : byte_of(format, word, index));
}

// A total order of one format's elements, with NaN last.
bool sorts_before(int format, uvec2 a, uvec2 b) {
  if (!is_float(format)) return is_integer_less(a, b);
  return is_nan(float_in(b)) ? !is_nan(float_in(a)) : is_less(float_in(a), float_in(b));
}

// Declares the buffer name_words, and the function name(index), which gives an element as a pair.
#define ANY_INPUT(slot, name)                                                                          \
  READ_BUFFER(slot, uint, name##_words)                                                                \
  uvec2 name(int index) {                                                                              \
    if (format_of(slot) == kInt64) return uvec2(name##_words[2 * index], name##_words[2 * index + 1]); \
    return pair_in_word(format_of(slot), name##_words[word_of(format_of(slot), index)], index);        \
  }

// The pair is a float if the output's format is. An integer loses the bits that do not fit.
void store_pair(int index, uvec2 pair) {
  const int format = format_of(1);
  if (format == kInt64) {
    output_words[2 * index] = pair.x;
    output_words[2 * index + 1] = pair.y;
  } else if (format == kInt32 || format == kWord) {
    output_words[index] = pair.x;
  } else if (is_byte(format)) {
    store_byte(index, pair.x);
  } else {
    store_output(index, float_in(pair));
  }
}

#endif
