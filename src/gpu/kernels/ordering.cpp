// Kernels that follow the order along one axis: ArgMax, TopK and running sums.
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/passes.h"
#include "ops/tensor/attributes.h"

namespace loadstone::gpu {
namespace {

Kernel load_arg_extreme(LoadContext& load) {
  return [&attributes = attributes_of<ArgExtremeAttributes>(load.op)](KernelContext& context) {
    reduce(context, input_view(context, 0), mark_axes({attributes.axis}, context.input(0).rank()),
           {.fold = attributes.finds_largest ? shader::kMax : shader::kMin,
            .result = attributes.last_wins ? shader::kLastPosition : shader::kFirstPosition},
           context.output_memory(0));
  };
}

Kernel load_top_k(LoadContext& load) {
  return [&attributes = attributes_of<TopKAttributes>(load.op)](KernelContext& context) {
    const Lines lines(context.input(0).shape(), attributes.axis);
    const Shape& shape = context.output_shape(0);
    const Memory order =
        context.has_output(1) ? context.output_memory(1) : context.scratch(shape.element_count(), ElementType::Int32);
    sort_positions(context, context.input_memory(0), lines, shape[lines.axis], attributes.finds_largest, order);
    gather_elements(context, order, shape, lines.axis);
  };
}

template <int kFold>
Kernel load_scan(LoadContext& load) {
  return [&attributes = attributes_of<CumulativeAttributes>(load.op)](KernelContext& context) {
    const Lines lines = attributes.lines_of(context);
    const int64_t groups = groups_for(lines.count);
    context.launch("scan", std::array<int32_t, 3>{kFold, attributes.is_exclusive, attributes.is_reverse},
                   lines_of(context.input(0).shape(), lines.axis, 1), {context.output_memory(0)},
                   std::array{context.input_memory(0)}, groups,
                   groups * shader::kThreads * lines.length * 2 * kMemoryCost);
  };
}

}  // namespace

void add_ordering_kernels(KernelSet& kernels) {
  for (const char* name : {"ArgMax", "ArgMin"}) kernels.add(name, load_arg_extreme).also_for(kDeviceIntegers);
  kernels.add("TopK", load_top_k).also_for(kDeviceIntegers).unless([](const Node& node, const Operator&) {
    return node.outputs[0] == nullptr ? "it gives only indices" : "";
  });
  kernels.add("CumSum", load_scan<shader::kAdd>).also_for(kDeviceIntegers).with_role(Claim::Role::Reduces);
  kernels.add("CumProd", load_scan<shader::kMul>).also_for(kDeviceIntegers).with_role(Claim::Role::Reduces);
}

}  // namespace loadstone::gpu
