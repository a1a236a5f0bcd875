#include "ops/elementwise/kernel_function.h"

#include "base/convert.h"
#include "kernels/plain.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

std::optional<kernels::Mapping> mapping_of(kernels::Unary function) {
  switch (function) {
    case kernels::Unary::Abs: return kernels::Mapping::Abs;
    case kernels::Unary::Neg: return kernels::Mapping::Neg;
    case kernels::Unary::Clamp: return kernels::Mapping::Clamp;
    case kernels::Unary::Tanh: return kernels::Mapping::Tanh;
    case kernels::Unary::Sqrt: return kernels::Mapping::Sqrt;
    case kernels::Unary::Exp: return kernels::Mapping::Exp;
    case kernels::Unary::Log: return kernels::Mapping::Log;
    case kernels::Unary::Sin: return kernels::Mapping::Sin;
    case kernels::Unary::Cos: return kernels::Mapping::Cos;
    default: return std::nullopt;
  }
}

}  // namespace

void KernelFunction::prepare(Planning& plan) const {
  plan.set_output_like(0, plan.input(0, types_));
  plan.may_overwrite(0);
}

void KernelFunction::run(Context& context) const {
  const Tensor& input = context.input(0);
  if (input.type() == ElementType::Float32) return map_floats(context, activation_);
  const std::optional<kernels::Mapping> mapping = mapping_of(activation_.function);
  if (mapping && map_typed(context.threads(), *mapping, input, context.output(0), activation_.alpha, activation_.beta))
    return;
  constexpr int64_t kCost = 50;
  dispatch_any_number(input.type(), [&]<class T>() {
    context.threads().for_ranges(input.size(), kCost, [&](int64_t first, int64_t last) {
      std::transform(input.data<T>() + first, input.data<T>() + last, context.output(0).data<T>() + first,
                     [&](T x) { return convert_number<T>(kernels::activate(activation_, static_cast<double>(x))); });
    });
  });
}

}  // namespace loadstone
