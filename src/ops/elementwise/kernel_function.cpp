#include "ops/elementwise/kernel_function.h"

#include "base/convert.h"
#include "kernels/plain.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

// The functions that keep integers whole must not go through double, which holds only 53 bits.
template <class T>
T apply_function(kernels::Activation activation, T x) {
  if constexpr (std::is_integral_v<T>) {
    if (activation.function == kernels::Unary::Abs) return wrapping_abs(x);
    if (activation.function == kernels::Unary::Neg) return wrapping_subtract(T{0}, x);
    if (activation.function == kernels::Unary::Clamp) {
      return std::clamp(x, convert_number<T>(activation.alpha), convert_number<T>(activation.beta));
    }
  }
  return convert_number<T>(kernels::activate(activation, static_cast<double>(x)));
}

}  // namespace

void KernelFunction::prepare(Planning& plan) const {
  plan.set_output_like(0, plan.input(0, types_));
  plan.may_overwrite(0);
}

void KernelFunction::run(Context& context) const {
  const Tensor& input = context.input(0);
  if (input.type() == ElementType::Float32) return map_floats(context, activation_);
  dispatch<double, int32_t, int64_t, uint64_t>(input.type(), [&]<class T>() {
    std::ranges::transform(input.elements<T>(), context.output(0).data<T>(),
                           [&](T x) { return apply_function(activation_, x); });
  });
}

}  // namespace loadstone
