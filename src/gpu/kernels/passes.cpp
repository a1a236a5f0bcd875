#include "gpu/kernels/passes.h"

#include <bit>

#include "base/arithmetic.h"
#include "ops/elementwise/chain.h"

namespace loadstone::gpu {
namespace {

static_assert(shader::kNeg == static_cast<int>(kernels::Unary::Neg));
static_assert(shader::kPRelu == shader::kAdd + static_cast<int>(kernels::Binary::PRelu));
static_assert(shader::kMostMapSteps == kMostChainSteps && shader::kMostMapInputs + 1 == kMostWideViews);

int32_t code_of_step(const MapStep& step) {
  int32_t code = step.function;
  for (int i = 0; i < 3; ++i) {
    const int operand = step.operands[i];
    code |= (operand >= 0 ? operand : shader::kMostMapInputs + ~operand) << 8 * (i + 1);
  }
  return code;
}

// As kInQuads in map.comp.
int32_t views_in_quads(const shader::MapParameters& parameters, std::span<const Memory> reads, const Memory& output) {
  const auto entry = [](const shader::ivec4* quads, size_t view) { return quads[(view + 1) / 4][(view + 1) % 4]; };
  const auto axis = [&](int64_t number) { return &parameters.axes[3 * number]; };
  if (parameters.rank == 0 || axis(parameters.rank - 1)[0][0] % 4 != 0) return 0;
  int32_t views = 0;
  for (size_t view = 0; view <= reads.size(); ++view) {
    const int step = entry(axis(parameters.rank - 1), view);
    if (step == 0 && view > 0) continue;
    int others = entry(parameters.offsets, view);
    for (int outer = 0; outer < parameters.rank - 1; ++outer) others |= entry(axis(outer), view);
    if (step != 1 || others % 4 != 0 || !kFloats.has((view == 0 ? output : reads[view - 1]).type)) return 0;
    views |= 1 << view;
  }
  return views;
}

void launch_map(KernelContext& context, bool in_integers, const std::vector<View>& inputs,
                const std::vector<MapStep>& steps, const View& output) {
  shader::MapParameters parameters = {.offsets = {quad(0, output.offset)},
                                      .count = narrow(output.shape.element_count())};
  if (parameters.count == 0) return;
  std::vector<Shape> strides = {output.strides};
  std::vector<Memory> reads(in_integers ? shader::kMostIntegerInputs : shader::kMostMapInputs, Memory::kNothing);
  for (size_t i = 0; i < inputs.size(); ++i) {
    strides.push_back(inputs[i].broadcast_to(output.shape).strides);
    parameters.offsets[(i + 2) / 4][(i + 2) % 4] = narrow(inputs[i].offset);
    reads[i] = inputs[i].memory;
  }
  parameters.rank = describe_axes(output.shape, strides, parameters.axes);

  std::vector<int32_t> constants = {narrow(std::ssize(inputs)), narrow(std::ssize(steps))};
  for (size_t i = 0; i < steps.size(); ++i) {
    constants.push_back(code_of_step(steps[i]));
    parameters.constants[i] = {{steps[i].alpha, steps[i].beta}};
  }
  const int64_t groups = groups_for(ceil_div(parameters.count, shader::kMapElementsPerThread));
  const int64_t cost = parameters.count * kMemoryCost * std::ssize(strides);
  if (!in_integers) {
    constants.resize(2 + shader::kMostMapSteps);
    constants.push_back(views_in_quads(parameters, reads, output.memory));
    return context.launch("map", constants, parameters, {output.memory}, reads, groups, cost);
  }
  // The status would put a barrier between all launches that have it.
  const bool divides = std::ranges::any_of(steps, [](const MapStep& step) {
    return step.function == shader::kDiv || step.function == shader::kRemainder || step.function == shader::kModulo;
  });
  if (divides) parameters.check = context.add_check("the integer", " is divided by zero.");
  context.launch("integer_map", constants, parameters, {output.memory, divides ? Memory::kStatus : output.memory},
                 reads, groups, cost);
}

int64_t power_of_two_for(int64_t count, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

// `divisor` is the count of a mean, and `type` that of the terms. A fold of many terms leaves parts, which further
// passes fold.
View reduce_in_parts(KernelContext& context, const View& input, const Shape& marks, const Reduction& reduction,
                     int64_t divisor, ElementType type, std::optional<Memory> output) {
  Shape kept = input.shape;
  Shape folded = input.shape;
  for (int64_t axis = 0; axis < marks.rank(); ++axis) (marks[axis] != 0 ? kept : folded)[axis] = 1;
  shader::ReduceParameters parameters = {
      .results = narrow(kept.element_count()), .count = narrow(folded.element_count()), .divisor = narrow(divisor)};
  parameters.kept_rank = describe_axes(kept, {&input.strides, 1}, parameters.kept);
  parameters.folded_rank = describe_axes(folded, {&input.strides, 1}, parameters.folded);

  // Neighbouring threads read neighbouring elements: 32 of them fill a cache line. A thread takes at least 4, and at
  // most 256, beyond which the fold is cut into parts so that it fills the device.
  parameters.lanes_adjacent = parameters.folded[parameters.folded_rank - 1][1] == 1;
  const int64_t side_by_side = parameters.lanes_adjacent != 0 ? 1 : power_of_two_for(parameters.results, 32);
  parameters.lanes = narrow(power_of_two_for(parameters.count / 4, shader::kThreads / side_by_side));
  parameters.per_part = parameters.lanes * 256;
  parameters.parts = std::max(ceil_div(parameters.count, parameters.per_part), 1);

  if (!output) output = context.scratch(parameters.results);
  const Shape by_part = {parameters.parts, parameters.results};
  const bool is_exact = kDeviceIntegers.has(type) || reduction.result != shader::kFoldedValue;
  const Memory target = parameters.parts > 1 ? context.scratch((is_exact ? 4 : 2) * by_part.element_count()) : *output;
  const int64_t groups = groups_for(by_part.element_count() * parameters.lanes);
  const int64_t cost = input.shape.element_count() * kMemoryCost;
  if (is_exact) {
    context.launch("exact_reduce",
                   std::array{reduction.fold, reduction.term, reduction.result, storage_format_of(type)}, parameters,
                   {target}, std::array{input.memory}, groups, cost);
  } else {
    const std::array<int32_t, 5> constants = {reduction.fold, reduction.term, reduction.centres.has_value(),
                                              reduction.averages, reduction.then};
    context.launch("reduce", constants, parameters, {target},
                   std::array{input.memory, reduction.centres.value_or(Memory::kNothing)}, groups, cost);
  }
  if (parameters.parts > 1) {
    Reduction of_parts = reduction;
    of_parts.term = shader::kTermPart;
    reduce_in_parts(context, View::dense(target, by_part), {1, 0}, of_parts, divisor, type, output);
  }
  return View::dense(*output, kept);
}

}  // namespace

MapStep step_of(kernels::Activation activation, int operand) {
  return {static_cast<int>(activation.function), {operand}, activation.alpha, activation.beta};
}

MapStep step_of(kernels::Binary operation, int first, int second) {
  return {shader::kAdd + static_cast<int>(operation), {first, second}};
}

void map(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
         const View& output) {
  launch_map(context, false, inputs, steps, output);
}

void map_integers(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
                  const View& output) {
  launch_map(context, true, inputs, steps, output);
}

void map_any(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps,
             const View& output) {
  const auto has_integers = [](const View& view) { return kDeviceIntegers.has(view.memory.type); };
  launch_map(context, has_integers(output) || std::ranges::any_of(inputs, has_integers), inputs, steps, output);
}

View reduce(KernelContext& context, const View& input, const Shape& marks, const Reduction& reduction,
            std::optional<Memory> output) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < marks.rank(); ++axis) count *= marks[axis] != 0 ? input.shape[axis] : 1;
  return reduce_in_parts(context, input, marks, reduction, count, input.memory.type, output);
}

}  // namespace loadstone::gpu
