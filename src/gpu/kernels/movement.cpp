// Kernels that move boxes of elements.
#include "gpu/kernels/passes.h"
#include "ops/copying_operator.h"

namespace loadstone::gpu {
namespace {

// Tile has two axes for each of its input's.
void copy_any_rank(KernelContext& context, const View& source, const View& target) {
  const auto is_long = [](int64_t size) { return size > 1; };
  if (std::ranges::count_if(target.shape, is_long) <= shader::kMostAxes) return copy(context, source, target);
  const int64_t axis = std::ranges::find_if(target.shape, is_long) - target.shape.begin();
  for (int64_t i = 0; i < target.shape[axis]; ++i)
    copy_any_rank(context, source.part(axis, i, 1), target.part(axis, i, 1));
}

Kernel load_copies(LoadContext& load) {
  return [&op = dynamic_cast<const CopyingOperator&>(load.op)](KernelContext& context) {
    op.for_each_copy(context, [&](const RegionCopy& box) {
      if (box.shape.element_count() == 0) return;
      const View target = {context.output_memory(box.output), box.shape, box.to.strides, box.to.offset};
      if (box.source == RegionCopy::kZeros) return fill_with_zeros(context, target);
      const Memory source = box.source == RegionCopy::kSameOutput ? target.memory : context.input_memory(box.source);
      copy_any_rank(context, {source, box.shape, box.from.strides, box.from.offset}, target);
    });
  };
}

}  // namespace

void add_movement_kernels(KernelSet& kernels) {
  for (const char* name : {"Concat", "DepthToSpace", "Expand", "Pad", "Slice", "SpaceToDepth", "Split", "Tile",
                           "Transpose", "loadstone.TransposeMatrices"})
    kernels.add(name, load_copies).also_for(kDeviceIntegers).with_role(Claim::Role::Copies);
  // The plan shares the input's buffer instead, unless that is a weight or is stored in another type.
  for (const char* name : {"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
    kernels.add(name, [](LoadContext&) { return copy_whole; }).also_for(kDeviceIntegers).with_role(Claim::Role::Copies);
}

}  // namespace loadstone::gpu
