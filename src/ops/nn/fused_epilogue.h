#pragma once

#include "ops/registry.h"

namespace loadstone {

// The inputs of the fused Conv and MatMul, after their two factors.
inline constexpr int kBiasInput = 2;
inline constexpr int kResidualInput = 3;

void set_fused_activation(Attributes& attributes, kernels::Activation activation);
bool has_fused_activation(const Node& node);
// The identity, if it has none.
kernels::Activation fused_activation_of(const Node& node);

// The bias, residual and activation that follow a float32 product.
class FusedEpilogue {
 public:
  explicit FusedEpilogue(kernels::Activation activation) : activation_(activation) {}

  // Sets the output, given the shape of the product alone. With `in_place`, the output may replace the residual.
  static void prepare(Planning& plan, const Shape& product, bool in_place);

  // Has `compute(output, row stride, epilogue)` write the product. A residual of another shape than the product's
  // is added afterwards with broadcasting, so that fusing never needs to know shapes.
  void run(Context& context, const Shape& product,
           FunctionRef<void(float*, int64_t, const kernels::Epilogue&)> compute) const;

 private:
  kernels::Activation activation_;
};

}  // namespace loadstone
