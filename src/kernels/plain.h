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
    case Unary::Exp: return std::exp(x);
    case Unary::Sqrt: return std::sqrt(x);
    case Unary::Square: return x * x;
    case Unary::Reciprocal: return 1 / x;
    case Unary::Abs: return std::fabs(x);
    case Unary::Neg: return -x;
  }
  return x;
}

// The plain twins that also serve float64 tensors.

template <class T>
void plain_softmax(const T* x, T scale, const T* bias, T* y, int64_t count) {
  T largest = -INFINITY;
  for (int64_t i = 0; i < count; ++i) {
    y[i] = x[i] * scale + (bias != nullptr ? bias[i] : 0);
    largest = std::fmax(largest, y[i]);
  }
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += y[i] = std::exp(y[i] - largest);
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>(y[i] / total);
}

template <class T>
void plain_layer_norm(const T* x, const T* scale, const T* bias, float epsilon, bool centred, T* y, int64_t count,
                      float* statistics) {
  double mean = 0;
  for (int64_t i = 0; centred && i < count; ++i) mean += x[i];
  mean /= static_cast<double>(count);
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
