#include <cmath>

#include "ops/elementwise/kernel_function.h"
#include "ops/families.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

// A function of the C library that has no SIMD kernel.
class LibraryFunction final : public Operator {
 public:
  explicit LibraryFunction(double (*function)(double)) : function_(function) {}

  void prepare(Planning& plan) const override {
    plan.set_output_like(0, plan.input(0, kFloats));
    plan.may_overwrite(0);
  }

  void run(Context& context) const override {
    constexpr int64_t kCost = 50;
    dispatch_float(context.input(0).type(), [&]<class T>() {
      const T* x = context.input(0).data<T>();
      T* y = context.output(0).data<T>();
      context.threads().for_ranges(context.input(0).size(), kCost, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) y[i] = static_cast<T>(function_(x[i]));
      });
    });
  }

 private:
  double (*function_)(double);
};

}  // namespace

void register_math(Registry& registry) {
  const auto kernel = [&](std::string_view name, int64_t opset, kernels::Unary function, TypeSet types) {
    registry.add<KernelFunction>(name, kernels::Activation{function}, types)
        .since(opset)
        .elementwise()
        .widens(kNarrowNumbers);
  };
  kernel("Abs", 1, kernels::Unary::Abs, kNumbers);
  kernel("Erf", 9, kernels::Unary::Erf, kNumbers);
  kernel("Exp", 1, kernels::Unary::Exp, kFloats);
  kernel("Neg", 1, kernels::Unary::Neg, kNumbers);
  kernel("Reciprocal", 1, kernels::Unary::Reciprocal, kFloats);
  kernel("Sqrt", 1, kernels::Unary::Sqrt, kFloats);

  const auto library = [&](std::string_view name, int64_t opset, double (*function)(double)) {
    registry.add<LibraryFunction>(name, function).since(opset).elementwise().widens(kHalves);
  };
  library("Ceil", 1, [](double x) { return std::ceil(x); });
  library("Cos", 7, [](double x) { return std::cos(x); });
  library("Floor", 1, [](double x) { return std::floor(x); });
  library("Log", 1, [](double x) { return std::log(x); });
  library("Round", 11, [](double x) { return std::rint(x); });
  library("Sin", 7, [](double x) { return std::sin(x); });
}

}  // namespace loadstone
