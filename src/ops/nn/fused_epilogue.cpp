#include "ops/nn/fused_epilogue.h"

#include "kernels/dispatch.h"
#include "ops/elementwise/broadcasting.h"

namespace loadstone {

void set_fused_activation(Attributes& attributes, kernels::Activation activation) {
  attributes.set("activation", static_cast<int64_t>(activation.function));
  attributes.set("activation_alpha", activation.alpha);
  attributes.set("activation_beta", activation.beta);
}

bool has_fused_activation(const Node& node) { return node.domain == kFusedDomain && node.attributes.has("activation"); }

kernels::Activation fused_activation_of(const Node& node) {
  if (!has_fused_activation(node)) return {};
  return {static_cast<kernels::Unary>(node.attributes.get<int64_t>("activation")),
          node.attributes.get<float>("activation_alpha"), node.attributes.get<float>("activation_beta")};
}

void FusedEpilogue::prepare(Planning& plan, const Shape& product, bool in_place) {
  if (!plan.has_input(kResidualInput)) return plan.set_output(0, plan.input(0).type(), product);
  const Shape& residual = plan.input_like_first(kResidualInput).shape();
  plan.set_output(0, plan.input(0).type(), broadcast(product, residual));
  // The factors are read many times, so the output may not replace a residual that is one of them.
  const Operand* shared = plan.inputs()[kResidualInput];
  if (in_place && residual == product && std::ranges::count(plan.inputs(), shared) == 1)
    plan.may_overwrite(kResidualInput);
}

void FusedEpilogue::run(Context& context, const Shape& product,
                        FunctionRef<void(float*, int64_t, const kernels::Epilogue&)> compute) const {
  Operand& output = context.output_operand(0);
  auto* result = output.tensor.data<float>();
  const float* bias = context.has_input(kBiasInput) ? context.input(kBiasInput).data<float>() : nullptr;
  if (!context.has_input(kResidualInput)) {
    return compute(result, output.effective_row_stride(), {.bias = bias, .activation = activation_});
  }
  const Operand& residual = context.input_operand(kResidualInput);
  if (residual.tensor.shape() == product) {
    return compute(result, output.effective_row_stride(),
                   {bias, residual.tensor.data<float>(), residual.effective_row_stride(), activation_});
  }

  Tensor alone(ElementType::Float32, product);
  compute(alone.data<float>(), product.back(), {.bias = bias});
  const Shape& shape = output.tensor.shape();
  const StridedLoop loop(
      shape, {broadcast_strides(product, shape.rank()),
              broadcast_strides(residual.tensor.shape(), strides_of(residual), shape.rank()), strides_of(output)});
  map_float_pairs(context.threads(), loop, kernels::Binary::Add, alone.data<float>(), residual.tensor.data<float>(),
                  result);
  const int64_t stride = output.effective_row_stride();
  kernels::table().unary(activation_, {result, stride},
                         {result, stride, output.tensor.size() / shape.back(), shape.back()});
}

}  // namespace loadstone
