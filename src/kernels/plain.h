#pragma once

#include <cmath>
#include <numbers>

#include "kernels/kernel_table.h"

namespace loadstone::kernels {

// The definition of each Unary function. NaN gives NaN.
inline double activate(Activation activation, double x) {
  const auto clamp = [](double value, double low, double high) {
    const double raised = value < low ? low : value;
    return raised > high ? high : raised;
  };
  const auto softplus = [](double value) { return (value < 0 ? 0 : value) + std::log1p(std::exp(-std::fabs(value))); };
  switch (activation.function) {
    case Unary::Identity: return x;
    case Unary::Clamp: return clamp(x, activation.alpha, activation.beta);
    case Unary::LeakyRelu: return x < 0 ? activation.alpha * x : x;
    case Unary::HardSigmoid: return clamp(activation.alpha * x + activation.beta, 0, 1);
    case Unary::HardSwish: return x * clamp(x / 6 + 0.5, 0, 1);
    case Unary::Sigmoid: return 1 / (1 + std::exp(-x));
    case Unary::Swish: return x / (1 + std::exp(-activation.alpha * x));
    case Unary::Tanh: return std::tanh(x);
    case Unary::Gelu: return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Unary::GeluTanh: return x / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Unary::Erf: return std::erf(x);
    case Unary::Elu: return activation.beta * (x < 0 ? activation.alpha * std::expm1(x) : x);
    case Unary::Softplus: return softplus(x);
    case Unary::Mish: return x * std::tanh(softplus(x));
    case Unary::Exp: return std::exp(x);
    case Unary::Log: return std::log(x);
    case Unary::Sin: return std::sin(x);
    case Unary::Cos: return std::cos(x);
    case Unary::Sqrt: return std::sqrt(x);
    case Unary::Square: return x * x;
    case Unary::Reciprocal: return 1 / x;
    case Unary::Abs: return std::fabs(x);
    case Unary::Neg: return -x;
  }
  return x;
}

// The definition of each Binary operation. A double holds the result of an operation on floats closely enough that
// rounding it again is exact.
inline double combine(Binary operation, double a, double b) {
  switch (operation) {
    case Binary::Add: return a + b;
    case Binary::Sub: return a - b;
    case Binary::Mul: return a * b;
    case Binary::Div: return a / b;
    case Binary::Max: return a >= b || std::isnan(a) ? a : b;
    case Binary::Min: return a <= b || std::isnan(a) ? a : b;
    case Binary::PRelu: break;
  }
  return a > 0 ? a : a * b;
}

inline constexpr int64_t kPlainPanelWidth = 8;

inline float decoded_weight(const CodePanel& panel, int64_t k, int64_t column) {
  const int64_t bit = k * panel.bits;
  const uint32_t code = panel.words[bit / 32 * kPlainPanelWidth + column] >> bit % 32 & ((1U << panel.bits) - 1);
  const int64_t at = k / panel.block_size * kPlainPanelWidth + column;
  const auto whole_zero =
      static_cast<float>(panel.zero_codes != nullptr ? panel.zero_codes[at] : 1 << (panel.bits - 1));
  return (static_cast<float>(code) - (panel.zero_points != nullptr ? panel.zero_points[at] : whole_zero)) *
         panel.scales[at];
}

// What a fold of nothing gives.
inline float start_of(Fold fold) { return fold == Fold::Sum ? 0 : fold == Fold::Max ? -INFINITY : INFINITY; }

// The plain twins that also serve float64 tensors.

template <class T>
T plain_exponentials(const T* x, T scale, const T* bias, T* y, int64_t count) {
  T largest = -INFINITY;
  for (int64_t i = 0; i < count; ++i) {
    y[i] = x[i] * scale + (bias != nullptr ? bias[i] : 0);
    largest = std::fmax(largest, y[i]);
  }
  double total = 0;
  for (int64_t i = 0; i < count; ++i)
    total += y[i] = static_cast<T>(kExponentialsFactor * std::exp(double{y[i] - largest}));
  return static_cast<T>(total);
}

template <class T>
void plain_layer_norm(const T* x, const T* scale, const T* bias, float epsilon, bool centred, T* y, int64_t count,
                      float* statistics) {
  double mean = 0;
  for (int64_t i = 0; centred && i < count; ++i) mean += x[i];
  mean /= static_cast<double>(count);
  // A second pass takes out the first one's rounding, so that the mean of equal doubles is that value.
  double excess = 0;
  for (int64_t i = 0; centred && std::isfinite(mean) && i < count; ++i) excess += x[i] - mean;
  mean += excess / static_cast<double>(count);
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const double inverse = 1 / std::sqrt(squares / static_cast<double>(count) + epsilon);
  for (int64_t i = 0; i < count; ++i) {
    y[i] =
        static_cast<T>((x[i] - mean) * inverse * (scale != nullptr ? scale[i] : 1) + (bias != nullptr ? bias[i] : 0));
  }
  statistics[0] = static_cast<float>(mean);
  statistics[1] = static_cast<float>(inverse);
}

}  // namespace loadstone::kernels
