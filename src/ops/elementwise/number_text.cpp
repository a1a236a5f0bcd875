#include "ops/elementwise/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/convert.h"
#include "base/strings.h"
#include "base/type_set.h"

namespace loadstone {
namespace {

bool is_real(ElementType type) { return kFloats.has(type) || is_narrow_float(type); }

std::string text_of_real(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
  return message("{:.8g}", number);
}

template <class Magnitude>
std::errc read_magnitude(std::string_view text, Magnitude& magnitude) {
  if (text.starts_with('-')) return std::errc::invalid_argument;
  if constexpr (std::is_floating_point_v<Magnitude>) {
    const bool is_hexadecimal = (text.starts_with("0x") || text.starts_with("0X")) &&
                                text.substr(2).find_first_of(".0123456789abcdefABCDEF") == 0;
    if (is_hexadecimal)
      return std::from_chars(text.data() + 2, text.data() + text.size(), magnitude, std::chars_format::hex).ec;
  }
  return std::from_chars(text.data(), text.data() + text.size(), magnitude).ec;
}

template <class T>
T read_number(const std::string& original) {
  std::string_view text = trim(original, " \t\n\v\f\r");
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  std::conditional_t<std::is_integral_v<T>, uint64_t, double> magnitude = 0;
  std::errc error = read_magnitude(text, magnitude);
  if (error == std::errc::invalid_argument)
    fail_argument("the string {} is not {}.", in_quotes(original), std::is_integral_v<T> ? "an integer" : "a number");
  if constexpr (std::is_same_v<T, int64_t>) {
    if (magnitude > uint64_t{INT64_MAX} + (is_negative ? 1 : 0)) error = std::errc::result_out_of_range;
  }
  if (error != std::errc())
    fail_argument("the string {} is out of the range of {}.", in_quotes(original), kElementTypeOf<T>);
  return static_cast<T>(is_negative ? -magnitude : magnitude);
}

}  // namespace

void cast_elements(const Tensor& source, Tensor& target, NarrowRounding rounding) {
  const ElementType type = target.type();
  if (type == ElementType::String && is_real(source.type())) {
    const Tensor numbers = source.cast(ElementType::Float64);
    std::ranges::transform(numbers.elements<double>(), target.data<std::string>(), text_of_real);
  } else if (source.type() == ElementType::String && type != ElementType::String) {
    const bool is_unsigned = kUnsigned.has(type) || type == ElementType::Bool;
    Tensor numbers(is_real(type) ? ElementType::Float64
                   : is_unsigned ? ElementType::Uint64
                                 : ElementType::Int64,
                   source.shape());
    dispatch<double, int64_t, uint64_t>(numbers.type(), [&]<class T>() {
      std::ranges::transform(source.elements<std::string>(), numbers.data<T>(), read_number<T>);
    });
    convert(numbers, target, rounding);
  } else {
    convert(source, target, rounding);
  }
}

}  // namespace loadstone
