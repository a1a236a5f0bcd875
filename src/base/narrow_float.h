// Floating-point formats of 16 bits and fewer, as codes in the low bits of an integer.
#pragma once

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

}  // namespace loadstone
