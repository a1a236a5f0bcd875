// Kernels that move elements: by boxes, by index, and by resampling.
#include "gpu/kernels/passes.h"
#include "ops/copying_operator.h"
#include "ops/image/resampling.h"
#include "ops/shapes.h"
#include "ops/tensor/gather.h"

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

// The plan shares the input's buffer instead, unless that is a weight or is stored in another type.
void copy_whole(KernelContext& context) {
  copy(context, View::dense(context.input_memory(0), context.output_shape(0)), output_view(context, 0));
}

shader::LineParameters lines_of(const Shape& input, int64_t axis, int64_t positions) {
  const int64_t inner = input.product(axis + 1, input.rank());
  return {narrow(input.product(0, axis) * positions * inner), narrow(input[axis]), narrow(positions), narrow(inner)};
}

Kernel load_gather(LoadContext& load) {
  return [given_axis = attributes_of<GatherAttributes>(load.op).axis](KernelContext& context) {
    const Tensor& data = context.input(0);
    const int64_t axis = normalize_axis(given_axis, data.rank());
    shader::LineParameters lines = lines_of(data.shape(), axis, context.input(1).size());
    lines.check = context.add_check("the index", message("is out of range: axis {} of {} allows {} to {}.", axis, data,
                                                         -lines.entries, lines.entries - 1));
    context.launch("gather", {}, lines, {context.output_memory(0), Memory::kStatus},
                   std::array{context.input_memory(0), context.input_memory(1)}, groups_for(lines.count),
                   2 * kMemoryCost * lines.count);
  };
}

struct Tap {
  int32_t index;
  float weight;
};

struct ResizeStage {
  shader::LineParameters lines;
  std::vector<Tap> taps;
};

Kernel load_resize(LoadContext& load) {
  return [&op = dynamic_cast<const ResamplingOperator&>(load.op)](KernelContext& context) {
    std::vector<ResizeStage> stages;
    Shape shape = context.input(0).shape();
    op.for_each_axis(context, [&](int64_t axis, int64_t size, const AxisTaps& taps) {
      ResizeStage& stage = stages.emplace_back(ResizeStage{lines_of(shape, axis, size)});
      stage.lines.taps = narrow(taps.per_output);
      for (int64_t i = 0; i < size * taps.per_output; ++i)
        stage.taps.push_back({narrow(taps.indices[i]), taps.per_output > 1 ? static_cast<float>(taps.weights[i]) : 1});
      shape[axis] = size;
    });
    if (stages.empty()) return copy_whole(context);
    Memory source = context.input_memory(0);
    for (const auto& [lines, taps] : stages) {
      const Memory target = &lines == &stages.back().lines ? context.output_memory(0) : context.scratch(lines.count);
      context.launch("resample", {}, lines, {target}, std::array{source, context.table(std::as_bytes(std::span(taps)))},
                     groups_for(lines.count), (1 + lines.taps) * kMemoryCost * lines.count);
      source = target;
    }
  };
}

std::string refusal_of_resize(const Node& /*node*/, const Operator& op) {
  return dynamic_cast<const ResamplingOperator&>(op).resampling().crops() ? "it crops, as tf_crop_and_resize" : "";
}

}  // namespace

void add_movement_kernels(KernelSet& kernels) {
  for (const char* name : {"Concat", "DepthToSpace", "Expand", "Pad", "Slice", "SpaceToDepth", "Split", "Tile",
                           "Transpose", "loadstone.TransposeMatrices"})
    kernels.add(name, load_copies).with_role(Claim::Role::Copies);
  for (const char* name : {"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
    kernels.add(name, [](LoadContext&) { return copy_whole; }).with_role(Claim::Role::Copies);
  kernels.add("Gather", load_gather).integers_in({1}).with_role(Claim::Role::Copies);
  for (const char* name : {"Resize", "Upsample", "loadstone.Resize"})
    kernels.add(name, load_resize).unless(refusal_of_resize);
}

}  // namespace loadstone::gpu
