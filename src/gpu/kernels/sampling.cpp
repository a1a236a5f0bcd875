// Kernels that read an image between its pixels.
#include "base/arithmetic.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/passes.h"
#include "ops/image/grid_attributes.h"
#include "ops/image/resampling.h"

namespace loadstone::gpu {
namespace {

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

Kernel load_grid_sample(LoadContext& load) {
  return [&attributes = attributes_of<GridSampleAttributes>(load.op)](KernelContext& context) {
    const Shape& image = context.input(0).shape();
    const Shape& result = context.output_shape(0);
    // The shader follows a coordinate to 16 times the image's size.
    narrow(checked_multiply(std::max(image[2], image[3]), 32));
    const shader::GridParameters parameters = {narrow(result.element_count()),
                                               narrow(image[1]),
                                               narrow(result[2] * result[3]),
                                               narrow(image[2]),
                                               narrow(image[3]),
                                               attributes.align_corners};
    const int taps =
        std::array{shader::kLinear, shader::kNearest, shader::kCubic}[static_cast<size_t>(attributes.mode)];
    static_assert(shader::kReflectionOutside == static_cast<int>(GridSampleAttributes::Padding::Reflection));
    context.launch("grid_sample", std::array{taps, static_cast<int>(attributes.padding)}, parameters,
                   {context.output_memory(0)}, std::array{context.input_memory(0), context.input_memory(1)},
                   groups_for(parameters.count), (3 + taps * taps) * kMemoryCost * parameters.count);
  };
}

std::string refusal_of_grid(const Node& node, const Operator& /*op*/) {
  if (node.inputs[0]->type() == ElementType::Bool) return "input 0 is bool";
  const int64_t rank = std::max(node.inputs[0]->rank(), node.inputs[1]->rank());
  return rank < 0 ? "its rank is not known before a run" : rank != 4 ? message("it has {} spatial axes", rank - 2) : "";
}

}  // namespace

void add_sampling_kernels(KernelSet& kernels) {
  for (const char* name : {"Resize", "Upsample", "loadstone.Resize"})
    kernels.add(name, load_resize).unless(refusal_of_resize);
  kernels.add("GridSample", load_grid_sample).unless(refusal_of_grid);
}

}  // namespace loadstone::gpu
