#pragma once

#include "kernels/simd/functions.h"

// After highway.h, which this header needs.
#include <hwy/contrib/math/math-inl.h>

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Applies an activation to a block of rows.
HWY_NOINLINE inline void activate_rows(Activation activation, const float* x, float* y, int64_t rows, int64_t stride,
                                       int64_t count) {
  const auto map = [=](const auto& function) {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(count, [=](int64_t i, auto access) {
        access.store(function(access.load(x + row * stride + i)), y + row * stride + i);
      });
    }
  };
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  const Vector zero = hn::Zero(kTag);
  const Vector one = splat(1);
  switch (activation.function) {
    case Unary::Identity: return map([](Vector v) { return v; });
    case Unary::Clamp: return map([=](Vector v) { return clamp(v, alpha, beta); });
    case Unary::LeakyRelu: return map([=](Vector v) { return hn::IfThenElse(hn::Lt(v, zero), hn::Mul(alpha, v), v); });
    case Unary::HardSigmoid: return map([=](Vector v) { return clamp(hn::MulAdd(alpha, v, beta), zero, one); });
    case Unary::HardSwish:
      return map([=](Vector v) { return hn::Mul(v, clamp(hn::MulAdd(v, splat(1.0F / 6), splat(0.5F)), zero, one)); });
    case Unary::Sigmoid: return map([](Vector v) { return sigmoid(v); });
    case Unary::Swish: return map([=](Vector v) { return hn::Mul(v, sigmoid(hn::Mul(alpha, v))); });
    case Unary::Tanh: return map([](Vector v) { return hn::IfThenElse(hn::IsNaN(v), v, hn::Tanh(kTag, v)); });
    case Unary::Gelu: return map([](Vector v) { return gelu(v); });
    case Unary::GeluTanh: return map([](Vector v) { return gelu_tanh(v); });
    case Unary::Erf: return map([](Vector v) { return erf(v); });
    case Unary::Exp:
      // Highway's Exp is valid up to 104, and overflows to infinity from 89.
      return map([](Vector v) { return hn::IfThenElse(hn::IsNaN(v), v, hn::Exp(kTag, hn::Min(v, splat(100)))); });
    case Unary::Sqrt: return map([](Vector v) { return hn::Sqrt(v); });
    case Unary::Square: return map([](Vector v) { return hn::Mul(v, v); });
    case Unary::Reciprocal: return map([=](Vector v) { return hn::Div(one, v); });
    case Unary::Abs: return map([](Vector v) { return hn::Abs(v); });
    case Unary::Neg: return map([](Vector v) { return hn::Neg(v); });
  }
}

inline void unary(Activation activation, const float* x, float* y, int64_t count) {
  activate_rows(activation, x, y, 1, 0, count);
}

inline void binary(Binary operation, const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                   int64_t count) {
  const auto map = [=](const auto& function) {
    if (a_step == 0) {
      const Vector left = splat(*a);
      for_each_vector(count, [=](int64_t i, auto access) { access.store(function(left, access.load(b + i)), y + i); });
    } else if (b_step == 0) {
      const Vector right = splat(*b);
      for_each_vector(count, [=](int64_t i, auto access) { access.store(function(access.load(a + i), right), y + i); });
    } else {
      for_each_vector(count, [=](int64_t i, auto access) {
        access.store(function(access.load(a + i), access.load(b + i)), y + i);
      });
    }
  };
  switch (operation) {
    case Binary::Add: return map([](Vector left, Vector right) { return hn::Add(left, right); });
    case Binary::Sub: return map([](Vector left, Vector right) { return hn::Sub(left, right); });
    case Binary::Mul: return map([](Vector left, Vector right) { return hn::Mul(left, right); });
    case Binary::Div: return map([](Vector left, Vector right) { return hn::Div(left, right); });
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
