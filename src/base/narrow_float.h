// Floating-point formats of 16 bits and fewer, as codes in the low bits of an integer.
#pragma once

#include <bit>
#include <cstdint>

#include "loadstone/element_type.h"

namespace loadstone {

struct NarrowRounding {
  enum class PowerOfTwo { Up, Down, Nearest };

  // For the 8-bit types: too large a value becomes the largest finite one, instead of infinity or NaN.
  bool saturate = true;
  // For float8e8m0, which holds only powers of two. The other formats round to nearest, ties to even.
  PowerOfTwo power_of_two = PowerOfTwo::Up;
};

bool is_narrow_float(ElementType type);

void decode_narrow_floats(ElementType type, const uint16_t* codes, double* values, int64_t count);

void encode_narrow_floats(ElementType type, const double* values, uint16_t* codes, int64_t count,
                          NarrowRounding rounding);

// The same for float16 and float32 alone, in a form that compilers vectorize. They do not depend on the denormal mode.
inline float float16_to_float(uint16_t code) {
  const uint32_t magnitude = code & 0x7FFFU;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000U : 0x38000000U);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t is_subnormal = magnitude < 0x400 ? ~0U : 0;
  return std::bit_cast<float>((subnormal & is_subnormal) | (normal & ~is_subnormal) | (code & 0x8000U) << 16);
}

inline uint16_t float_to_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFFU;
  // The last place of 0.5 is that of a subnormal float16, so adding it rounds.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FF;
  const uint32_t normal = (magnitude - 0x38000000U + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  const uint32_t large = magnitude > 0x7F800000U ? 0x7E00 : normal < 0x7C00 ? normal : 0x7C00;
  const uint32_t is_subnormal = magnitude < 0x38800000U ? ~0U : 0;
  return static_cast<uint16_t>((subnormal & is_subnormal) | (large & ~is_subnormal) | (bits >> 16 & 0x8000));
}

}  // namespace loadstone
