#include <cmath>

#include "ops/elementwise/kernel_function.h"
#include "ops/elementwise/scalar_function.h"
#include "ops/families.h"
#include "ops/numbers.h"

namespace loadstone {

void register_math(Registry& registry) {
  const auto kernel = [&](std::string_view name, int64_t opset, kernels::Unary function, TypeSet types) {
    registry.add<KernelFunction>(name, kernels::Activation{function}, types)
        .since(opset)
        .elementwise()
        .keeps_type()
        .strided_inputs()
        .strided_outputs()
        .widens(kHalves);
  };
  kernel("Abs", 1, kernels::Unary::Abs, kNumbers);
  kernel("Cos", 7, kernels::Unary::Cos, kFloats);
  kernel("Erf", 9, kernels::Unary::Erf, kNumbers);
  kernel("Exp", 1, kernels::Unary::Exp, kFloats);
  kernel("Log", 1, kernels::Unary::Log, kFloats);
  kernel("Neg", 1, kernels::Unary::Neg, kNumbers);
  kernel("Reciprocal", 1, kernels::Unary::Reciprocal, kFloats);
  kernel("Sin", 7, kernels::Unary::Sin, kFloats);
  kernel("Sqrt", 1, kernels::Unary::Sqrt, kFloats);

  const auto library = [&](std::string_view name, int64_t opset, ScalarFunction::Function function,
                           TypeSet types = kFloats) {
    ScalarFunction::add(registry, name, function, {}, {}, types).since(opset);
  };
  library("Acos", 7, [](double x, auto...) { return std::acos(x); });
  library("Acosh", 9, [](double x, auto...) { return std::acosh(x); });
  library("Asin", 7, [](double x, auto...) { return std::asin(x); });
  library("Asinh", 9, [](double x, auto...) { return std::asinh(x); });
  library("Atan", 7, [](double x, auto...) { return std::atan(x); });
  library("Atanh", 9, [](double x, auto...) { return std::atanh(x); });
  library("Ceil", 1, [](double x, auto...) { return std::ceil(x); });
  library("Cosh", 9, [](double x, auto...) { return std::cosh(x); });
  library("Expm1", 29, [](double x, auto...) { return std::expm1(x); });
  library("Floor", 1, [](double x, auto...) { return std::floor(x); });
  library("Log1p", 29, [](double x, auto...) { return std::log1p(x); });
  library("Round", 11, [](double x, auto...) { return std::rint(x); });
  library("Sign", 9, [](double x, auto...) { return x > 0 ? 1 : x < 0 ? -1 : x + 0; }, kNumbers);
  library("Sinh", 9, [](double x, auto...) { return std::sinh(x); });
  library("Tan", 7, [](double x, auto...) { return std::tan(x); });
}

}  // namespace loadstone
