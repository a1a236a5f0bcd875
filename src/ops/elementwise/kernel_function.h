#pragma once

#include "ops/registry.h"

namespace loadstone {

// An operator that applies one of the kernels' Unary functions.
class KernelFunction : public Operator {
 public:
  explicit KernelFunction(kernels::Activation activation, TypeSet types = kFloats)
      : activation_(activation), types_(types) {}

  void prepare(Planning& plan) const override;
  void run(Context& context) const override;
  std::optional<kernels::Activation> as_activation() const override { return activation_; }

 private:
  kernels::Activation activation_;
  TypeSet types_;
};

}  // namespace loadstone
