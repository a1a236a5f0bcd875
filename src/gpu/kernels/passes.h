// The two passes over memory that most kernels are made of.
#pragma once

#include <optional>

#include "gpu/kernels/view.h"

namespace loadstone::gpu {

// An operand is an input's number, or the complement of an earlier step's.
struct MapStep {
  int function;
  std::array<int, 3> operands{};
  float alpha = 0;
  float beta = 0;
};

MapStep step_of(kernels::Activation activation, int operand);
MapStep step_of(kernels::Binary operation, int first, int second);

// The last step gives the output, or with none the first input does. The inputs are broadcast.
void map(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
         const View& output);

// The same in integers, with at most kMostIntegerInputs and kMostIntegerSteps. With no steps, it also converts from
// and to floats.
void map_integers(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
                  const View& output);
// Whichever of the two suits the operands' types.
void map_any(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
             const View& output);

inline void copy(KernelContext& context, const View& source, const View& target) {
  map_any(context, {source}, {}, target);
}
// From input 0 to output 0, which may have another shape.
inline void copy_whole(KernelContext& context) {
  copy(context, View::dense(context.input_memory(0), context.output_shape(0)), output_view(context, 0));
}
inline void fill_with_zeros(KernelContext& context, const View& target) {
  map_any(context, {}, {{shader::kConstant}}, target);
}

struct Reduction {
  int fold = shader::kAdd;
  int term = shader::kTermValue;
  bool averages = false;
  std::optional<Memory> centres;  // One for each result.
  int then = shader::kIdentity;   // As kThen in reduce.comp. The sum need not fit a float.
  int result = shader::kFoldedValue;
};

// Folds the axes that have a 1 in `marks`, into `output` or else into scratch. The result keeps them, with size 1.
// Integers and positions take only `fold`, `term` and `result`, and need an `output`.
View reduce(KernelContext& context, const View& input, const Shape& marks, const Reduction& reduction,
            std::optional<Memory> output = std::nullopt);

}  // namespace loadstone::gpu
