// The gathers and scatters. An index that is out of range reads and writes nothing outside, and ends the run with an
// error.
#include "gpu/kernels/indexing.h"

#include <bit>

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "ops/tensor/attributes.h"

namespace loadstone::gpu {
namespace {

// Input 0 as [entries][inner], and the entry that each of some positions picks.
struct Picks {
  Memory entry_of;
  shader::LineParameters lines;
};

int add_index_check(KernelContext& context, int64_t axis) {
  const Tensor& data = context.input(0);
  const int64_t size = data.shape()[axis];
  return context.add_check("the index",
                           message(" is out of range: axis {} of {} allows {} to {}.", axis, data, -size, size - 1));
}

// Each element of `positions` has a tuple of indices into the axes from `first_axis` on, and adds its `steps`. The
// axes from `inner_axis` on make an entry.
Picks locate(KernelContext& context, const Memory& indices, const Shape& positions, const Shape& steps,
             int64_t first_axis, int64_t tuple_length, int64_t inner_axis) {
  const Shape& shape = context.input(0).shape();
  shader::LocateParameters parameters = {.tuple_length = narrow(tuple_length),
                                         .count = narrow(positions.element_count())};
  parameters.rank = describe_axes(positions, {&steps, 1}, parameters.axes);
  if (tuple_length > shader::kMostAxes)
    fail(ErrorCode::ProviderFail, "the shape {} has too many axes for the GPU. Use the CPU.", shape);
  for (int64_t i = 0; i < tuple_length; ++i) {
    parameters.components[i] = quad(shape[first_axis + i], shape.product(first_axis + i + 1, inner_axis));
    const int check = add_index_check(context, first_axis + i);
    if (i == 0) parameters.first_check = check;
  }
  const Memory entry_of = context.scratch(parameters.count, ElementType::Int32);
  context.launch("locate", {}, parameters, {entry_of, Memory::kStatus}, std::array{indices},
                 groups_for(parameters.count), (1 + tuple_length) * kMemoryCost * parameters.count);
  Picks picks = {
      entry_of, lines_of({shape.product(0, inner_axis), shape.product(inner_axis, shape.rank())}, 0, parameters.count)};
  picks.lines.check = parameters.first_check;
  return picks;
}

Picks locate_elements(KernelContext& context, const Memory& indices, const Shape& shape, int64_t given_axis) {
  const int64_t axis = normalize_axis(given_axis, shape.rank());
  Shape steps = strides_of(context.input(0).shape());
  steps[axis] = 0;
  return locate(context, indices, shape, steps, axis, 1, shape.rank());
}

Picks locate_slices(KernelContext& context, int64_t batch_axes) {
  const Shape& shape = context.input(1).shape();
  const int64_t inner_axis = batch_axes + shape.back();
  return locate(context, context.input_memory(1),
                {shape.product(0, batch_axes), shape.product(batch_axes, shape.rank() - 1)},
                {context.input(0).shape().product(batch_axes, inner_axis), 0}, batch_axes, shape.back(), inner_axis);
}

void gather(KernelContext& context, const Picks& picks) {
  context.launch("gather", {}, picks.lines, {context.output_memory(0), Memory::kStatus},
                 std::array{context.input_memory(0), picks.entry_of}, groups_for(picks.lines.count),
                 2 * kMemoryCost * picks.lines.count);
}

Kernel load_gather(LoadContext& load) {
  return [given_axis = attributes_of<GatherAttributes>(load.op).axis](KernelContext& context) {
    const int64_t axis = normalize_axis(given_axis, context.input(0).rank());
    Picks picks = {context.input_memory(1), lines_of(context.input(0).shape(), axis, context.input(1).size())};
    picks.lines.check = add_index_check(context, axis);
    gather(context, picks);
  };
}

Kernel load_gather_elements(LoadContext& load) {
  return [axis = attributes_of<GatherAttributes>(load.op).axis](KernelContext& context) {
    gather_elements(context, context.input_memory(1), context.input(1).shape(), axis);
  };
}

Kernel load_gather_slices(LoadContext& load) {
  return [batch_axes = attributes_of<GatherAttributes>(load.op).batch_axes](KernelContext& context) {
    gather(context, locate_slices(context, batch_axes));
  };
}

void scatter(KernelContext& context, const Picks& picks, ScatterAttributes::Merge merge) {
  const auto launch = [&](int pass, int fold, const shader::LineParameters& lines, const Memory& output,
                          const Memory& order) {
    context.launch("scatter", std::array{pass, fold}, lines, {output},
                   std::array{picks.entry_of, order, context.input_memory(2), context.input_memory(0)},
                   groups_for(lines.count), 4 * kMemoryCost * lines.count);
  };
  const int positions = picks.lines.positions;
  if (merge == ScatterAttributes::Merge::None) {
    const Memory winners = context.scratch(picks.lines.entries, ElementType::Int32);
    fill_with_zeros(context, View::dense(winners, {picks.lines.entries}));
    launch(shader::kMarkWinners, 0, {.count = positions, .inner = 1}, winners, Memory::kNothing);
    return launch(shader::kWriteWinners, 0, picks.lines, context.output_memory(0), winners);
  }
  const Memory order = context.scratch(positions, ElementType::Int32);
  sort_positions(context, picks.entry_of, Lines({positions}, 0), positions, false, order);
  const int fold = std::array{0, shader::kAdd, shader::kMul, shader::kMax, shader::kMin}.at(static_cast<size_t>(merge));
  launch(shader::kFoldUpdates, fold, picks.lines, context.output_memory(0), order);
}

Kernel load_scatter(LoadContext& load) {
  return [&attributes = attributes_of<ScatterAttributes>(load.op)](KernelContext& context) {
    copy_whole(context);
    if (context.input(2).size() == 0) return;
    scatter(context,
            attributes.by_tuples
                ? locate_slices(context, 0)
                : locate_elements(context, context.input_memory(1), context.input(1).shape(), attributes.axis),
            attributes.merge);
  };
}

std::string refusal_of_scatter(const Node& node, const Operator& op) {
  using enum ScatterAttributes::Merge;
  const ScatterAttributes::Merge merge = attributes_of<ScatterAttributes>(op).merge;
  return merge == Mean                                                  ? "it takes a mean"
         : merge != None && node.inputs[0]->type() == ElementType::Bool ? "input 0 is bool"
                                                                        : "";
}

}  // namespace

shader::LineParameters lines_of(const Shape& input, int64_t axis, int64_t positions) {
  const int64_t inner = input.product(axis + 1, input.rank());
  return {narrow(input.product(0, axis) * positions * inner), narrow(input[axis]), narrow(positions), narrow(inner)};
}

void gather_elements(KernelContext& context, const Memory& indices, const Shape& shape, int64_t axis) {
  gather(context, locate_elements(context, indices, shape, axis));
}

void sort_positions(KernelContext& context, const Memory& values, const Lines& lines, int64_t kept, bool descends,
                    const Memory& order) {
  const auto room_for = [&](int64_t run) { return lines.count * ceil_div(lines.length, run) * std::min(run, kept); };
  int64_t most_room = 0;
  for (int64_t run = 2; run < lines.length; run *= 2) most_room = std::max(most_room, room_for(run));
  std::array turns = {context.scratch(most_room, ElementType::Int32), context.scratch(most_room, ElementType::Int32)};
  for (int64_t run = 1; run == 1 || run < lines.length; run *= 2) {
    const shader::MergeParameters parameters = {narrow(room_for(run)), narrow(lines.length), narrow(lines.step),
                                                narrow(run), narrow(kept)};
    const int64_t probes = std::bit_width(static_cast<uint64_t>(std::min(run, kept)));
    context.launch("merge", std::array<int32_t, 1>{descends}, parameters, {2 * run >= lines.length ? order : turns[1]},
                   std::array{values, turns[0]}, groups_for(parameters.count),
                   (3 + 2 * probes) * kMemoryCost * parameters.count);
    std::swap(turns[0], turns[1]);
  }
}

void add_indexing_kernels(KernelSet& kernels) {
  kernels.add("Gather", load_gather).also_for(kDeviceIntegers).with_role(Claim::Role::Copies).cases = "gather";
  kernels.add("GatherElements", load_gather_elements).also_for(kDeviceIntegers).with_role(Claim::Role::Copies);
  kernels.add("GatherND", load_gather_slices).also_for(kDeviceIntegers).with_role(Claim::Role::Copies);
  for (const char* name : {"Scatter", "ScatterElements", "ScatterND"})
    kernels.add(name, load_scatter).also_for(kDeviceIntegers).unless(refusal_of_scatter);
}

}  // namespace loadstone::gpu
