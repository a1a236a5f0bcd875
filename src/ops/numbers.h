// The five types that operators compute in, and integer arithmetic that is defined for every value.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/type_set.h"

namespace loadstone {

// Give this to OperatorDefinition::widens to be left with the types of dispatch_number.
inline constexpr TypeSet kNarrowNumbers = kHalves | kShortIntegers | TypeSet{ElementType::Uint32};

template <class Function>
void dispatch_number(ElementType type, const Function& function) {
  dispatch<float, double, int32_t, int64_t, uint64_t>(type, function);
}

template <class Function>
void dispatch_any_number(ElementType type, const Function& function) {
  dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>(type, function);
}

template <class Function>
void dispatch_float(ElementType type, const Function& function) {
  dispatch<float, double>(type, function);
}

// For code that only moves elements of whole bytes: calls `function` with a type of their size.
template <class Function>
void dispatch_by_size(ElementType type, const Function& function) {
  if (type == ElementType::String) return function.template operator()<std::string>();
  switch (size_of(type)) {
    case 1: return function.template operator()<std::byte>();
    case 2: return function.template operator()<std::array<std::byte, 2>>();
    case 4: return function.template operator()<std::array<std::byte, 4>>();
    case 8: return function.template operator()<std::array<std::byte, 8>>();
    default: return function.template operator()<std::array<std::byte, 16>>();
  }
}

// Whether `run` sees float32 for this type, once halves are widened.
inline bool computes_in_float32(ElementType type) { return type == ElementType::Float32 || kHalves.has(type); }

// Integers become unsigned, whose overflow wraps. Cast the result back.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <class T>
T wrapping_add(T a, T b) {
  return static_cast<T>(wrapping(a) + wrapping(b));
}

template <class T>
T wrapping_subtract(T a, T b) {
  return static_cast<T>(wrapping(a) - wrapping(b));
}

template <class T>
T wrapping_multiply(T a, T b) {
  return static_cast<T>(wrapping(a) * wrapping(b));
}

template <class T>
T wrapping_abs(T value) {
  return value > 0 ? value : wrapping_subtract(T{0}, value);
}

// The infinities, for floats.
template <class T>
constexpr T greatest_value() {
  return std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
}

template <class T>
constexpr T least_value() {
  if constexpr (std::is_floating_point_v<T>) return -std::numeric_limits<T>::infinity();
  return std::numeric_limits<T>::min();
}

// As in NumPy, NaN wins.
template <class T>
T maximum(T a, T b) {
  return a >= b || std::isnan(a) ? a : b;
}

template <class T>
T minimum(T a, T b) {
  return a <= b || std::isnan(a) ? a : b;
}

// A total order, with NaN last.
template <class T>
bool sorts_before(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

// For b > 0.
template <class T>
T floor_divide(T a, T b) {
  if constexpr (std::is_signed_v<T>) {
    if (a % b < 0) return a / b - 1;
  }
  return a / b;
}

// term(0) + ... + term(count - 1). Four sums hide the latency of an addition.
template <class Term>
double sum_of_terms(int64_t count, const Term& term) {
  std::array<double, 4> sums{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    sums = {sums[0] + term(i), sums[1] + term(i + 1), sums[2] + term(i + 2), sums[3] + term(i + 3)};
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace loadstone
