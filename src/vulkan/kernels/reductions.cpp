// The Reduce operators and the global pools.
#include "ops/nn/reductions.h"

#include "vulkan/kernels/passes.h"

namespace loadstone::vulkan {
namespace {

// An infinite maximum is the result itself.
void log_sum_exp(KernelContext& context, const View& input, const Shape& marks) {
  const View largest = reduce(context, input, marks, {shader::kMax});
  const View sums = reduce(context, input, marks, {.term = shader::kTermExponential, .centres = largest.memory});
  map(context, {largest, sums},
      {{shader::kLog, {1}}, {shader::kAdd, {0, ~0}}, {shader::kIsInfinite, {0}, 1, 1}, {shader::kWhere, {~2, 0, ~1}}},
      View::dense(context.output_memory(0), sums.shape));
}

const ReducingOperator& as_reducing(const Loading& loading) {
  return dynamic_cast<const ReducingOperator&>(loading.op);
}

}  // namespace

void add_reduction_kernels(KernelSet& kernels) {
  const auto add = [&](std::string_view name, Folding folding, int then = shader::kIdentity) -> KernelDefinition& {
    return kernels.add(name, [=](Loading& loading) {
      return [=, &op = as_reducing(loading)](KernelContext& context) {
        const Memory output = context.output_memory(0);
        const View folded = reduce(context, input_view(context, 0), op.reduced_axes(context), folding,
                                   then == shader::kIdentity ? std::optional(output) : std::nullopt);
        if (then != shader::kIdentity) map(context, {folded}, {{then}}, View::dense(output, folded.shape));
      };
    });
  };
  const auto is_bool = [](const Node& node) {
    return node.inputs[0]->type() == ElementType::Bool ? "input 0 is bool" : "";
  };
  add("ReduceSum", {});
  add("ReduceMean", {.averages = true});
  add("ReduceMax", {shader::kMax}).unless(is_bool);
  add("ReduceMin", {shader::kMin}).unless(is_bool);
  add("ReduceProd", {shader::kMul});
  add("ReduceL1", {.term = shader::kTermMagnitude});
  add("ReduceL2", {.term = shader::kTermSquare}, shader::kSqrt);
  add("ReduceSumSquare", {.term = shader::kTermSquare});
  add("ReduceLogSum", {}, shader::kLog);
  add("GlobalAveragePool", {.averages = true});
  add("GlobalMaxPool", {shader::kMax});
  kernels.add("ReduceLogSumExp", [](Loading& loading) {
    return [&op = as_reducing(loading)](KernelContext& context) {
      log_sum_exp(context, input_view(context, 0), op.reduced_axes(context));
    };
  });
}

}  // namespace loadstone::vulkan
