#include "base/narrow_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

namespace loadstone {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// Which codes are not finite numbers.
enum class Specials {
  Ieee,            // The top exponent holds infinity and the NaNs.
  TopCodeIsNan,    // "FN"
  MinusZeroIsNan,  // "FNUZ"
  None,
};

struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  uint32_t largest_finite() const {
    if (specials == Specials::Ieee) return sign_bit() - (1U << mantissa_bits) - 1;
    return sign_bit() - (specials == Specials::TopCodeIsNan ? 2 : 1);
  }
};

std::optional<FloatFormat> format_of(ElementType type) {
  switch (type) {
    case ElementType::Float16: return FloatFormat{5, 10, 15, Specials::Ieee};
    case ElementType::Bfloat16: return FloatFormat{8, 7, 127, Specials::Ieee};
    case ElementType::Float8E4M3FN: return FloatFormat{4, 3, 7, Specials::TopCodeIsNan};
    case ElementType::Float8E4M3FNUZ: return FloatFormat{4, 3, 8, Specials::MinusZeroIsNan};
    case ElementType::Float8E5M2: return FloatFormat{5, 2, 15, Specials::Ieee};
    case ElementType::Float8E5M2FNUZ: return FloatFormat{5, 2, 16, Specials::MinusZeroIsNan};
    case ElementType::Float6E2M3: return FloatFormat{2, 3, 1, Specials::None};
    case ElementType::Float6E3M2: return FloatFormat{3, 2, 3, Specials::None};
    case ElementType::Float4E2M1: return FloatFormat{2, 1, 1, Specials::None};
    default: return std::nullopt;
  }
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

double decode_one(const FloatFormat& format, uint32_t code) {
  if (format.specials == Specials::MinusZeroIsNan && code == format.sign_bit()) return kNotANumber;
  const double sign = (code & format.sign_bit()) != 0 ? -1 : 1;
  const uint32_t magnitude = code & (format.sign_bit() - 1);
  if (magnitude > format.largest_finite()) {
    const bool infinite = format.specials == Specials::Ieee && magnitude == format.largest_finite() + 1;
    return std::copysign(infinite ? std::numeric_limits<double>::infinity() : kNotANumber, sign);
  }
  // Subnormals share the scale of exponent 1 and lack its leading one.
  const uint32_t exponent = std::max(magnitude >> format.mantissa_bits, 1U);
  const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign * significand * power_of_two(static_cast<int>(exponent) - format.bias - format.mantissa_bits);
}

uint32_t encode_nan(const FloatFormat& format, uint32_t sign) {
  switch (format.specials) {
    case Specials::Ieee: return sign | (format.largest_finite() + 1 + (1U << (format.mantissa_bits - 1)));
    case Specials::TopCodeIsNan: return sign | (format.sign_bit() - 1);
    case Specials::MinusZeroIsNan: return format.sign_bit();
    case Specials::None: break;
  }
  return sign ^ format.sign_bit();  // These formats have no NaN. The standard's tests expect a zero.
}

uint32_t encode_one(const FloatFormat& format, double value, bool saturate) {
  const uint32_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return encode_nan(format, sign);

  // Scale so that one unit is the last mantissa bit, and round. A carry moves into the exponent by itself.
  const double magnitude = std::min(std::fabs(value), 0x1p200);
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  const auto significand = static_cast<uint32_t>(std::rint(magnitude * power_of_two(format.mantissa_bits - exponent)));
  const uint32_t code = (static_cast<uint32_t>(exponent + format.bias - 1) << format.mantissa_bits) + significand;

  if (code == 0 && format.specials == Specials::MinusZeroIsNan) return 0;
  if (code <= format.largest_finite()) return sign | code;
  if (saturate || format.specials == Specials::None) return sign | format.largest_finite();
  return format.specials == Specials::Ieee ? sign | (format.largest_finite() + 1) : encode_nan(format, sign);
}

constexpr int kE8M0Bias = 127;
constexpr uint16_t kE8M0Nan = 0xFF;

uint16_t encode_e8m0(double value, NarrowRounding rounding) {
  if (!std::isfinite(value)) return kE8M0Nan;
  if (value == 0) return 0;
  int exponent = 0;
  const double fraction = std::frexp(std::fabs(value), &exponent);  // In [0.5, 1).
  const bool up = (rounding.power_of_two == NarrowRounding::PowerOfTwo::Up && fraction > 0.5) ||
                  (rounding.power_of_two == NarrowRounding::PowerOfTwo::Nearest && fraction >= 0.75);
  const int code = exponent - (up ? 0 : 1) + kE8M0Bias;
  return static_cast<uint16_t>(std::clamp(code, 0, kE8M0Nan - (rounding.saturate ? 1 : 0)));
}

}  // namespace

bool is_narrow_float(ElementType type) { return type == ElementType::Float8E8M0 || format_of(type).has_value(); }

void decode_narrow_floats(ElementType type, const uint16_t* codes, double* values, int64_t count) {
  const std::optional<FloatFormat> format = format_of(type);
  for (int64_t i = 0; i < count; ++i) {
    if (format) {
      values[i] = decode_one(*format, codes[i]);
    } else {
      values[i] = codes[i] == kE8M0Nan ? kNotANumber : power_of_two(codes[i] - kE8M0Bias);
    }
  }
}

void encode_narrow_floats(ElementType type, const double* values, uint16_t* codes, int64_t count,
                          NarrowRounding rounding) {
  const std::optional<FloatFormat> format = format_of(type);
  const bool saturate = rounding.saturate && bits_of(type) == 8;
  for (int64_t i = 0; i < count; ++i) {
    codes[i] =
        format ? static_cast<uint16_t>(encode_one(*format, values[i], saturate)) : encode_e8m0(values[i], rounding);
  }
}

}  // namespace loadstone
