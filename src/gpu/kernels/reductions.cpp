// The Reduce operators and the global pools.
#include "ops/nn/reductions.h"

#include "gpu/kernels/passes.h"

namespace loadstone::gpu {
namespace {

// An infinite maximum is the result itself.
void log_sum_exp(KernelContext& context, const View& input, const Shape& marks) {
  const View largest = reduce(context, input, marks, {shader::kMax});
  const View sums = reduce(context, input, marks, {.term = shader::kTermExponential, .centres = largest.memory});
  map(context, {largest, sums},
      {{shader::kLog, {1}}, {shader::kAdd, {0, ~0}}, {shader::kIsInfinite, {0}, 1, 1}, {shader::kWhere, {~2, 0, ~1}}},
      View::dense(context.output_memory(0), sums.shape));
}

// The mean distance from a first estimate corrects it, so that the mean of equal values is that value.
void average(KernelContext& context, const View& input, const Shape& marks) {
  const View estimate = reduce(context, input, marks, {.averages = true});
  reduce(context, input, marks, {.averages = true, .centres = estimate.memory, .then = shader::kAdd},
         context.output_memory(0));
}

const ReducingOperator& as_reducing(const LoadContext& load) { return dynamic_cast<const ReducingOperator&>(load.op); }

}  // namespace

void add_reduction_kernels(KernelSet& kernels) {
  const auto add = [&](std::string_view name, Reduction reduction) -> KernelDefinition& {
    return kernels
        .add(name,
             [=](LoadContext& load) {
               return [=, &op = as_reducing(load)](KernelContext& context) {
                 reduce(context, input_view(context, 0), op.reduced_axes(context), reduction, context.output_memory(0));
               };
             })
        .with_role(Claim::Role::Reduces);
  };
  const auto is_bool = [](const Node& node, const Operator&) {
    return node.inputs[0]->type() == ElementType::Bool ? "input 0 is bool" : "";
  };
  add("ReduceSum", {}).also_for(kDeviceIntegers);
  add("ReduceMax", {shader::kMax}).also_for(kDeviceIntegers).unless(is_bool);
  add("ReduceMin", {shader::kMin}).also_for(kDeviceIntegers).unless(is_bool);
  add("ReduceProd", {shader::kMul}).also_for(kDeviceIntegers);
  add("ReduceL1", {.term = shader::kTermMagnitude}).also_for(kDeviceIntegers);
  add("ReduceL2", {.term = shader::kTermSquare, .then = shader::kSqrt});
  add("ReduceSumSquare", {.term = shader::kTermSquare}).also_for(kDeviceIntegers);
  add("ReduceLogSum", {.then = shader::kLog});
  add("GlobalMaxPool", {shader::kMax});
  const auto add_passes = [&](std::string_view name, void (*passes)(KernelContext&, const View&, const Shape&)) {
    kernels
        .add(name,
             [=](LoadContext& load) {
               return [=, &op = as_reducing(load)](KernelContext& context) {
                 passes(context, input_view(context, 0), op.reduced_axes(context));
               };
             })
        .with_role(Claim::Role::Reduces);
  };
  add_passes("ReduceMean", average);
  add_passes("GlobalAveragePool", average);
  add_passes("ReduceLogSumExp", log_sum_exp);
}

}  // namespace loadstone::gpu
