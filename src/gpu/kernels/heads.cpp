#include "gpu/kernels/heads.h"

#include "gpu/kernels/passes.h"
#include "ops/shapes.h"

namespace loadstone::gpu {
namespace {

View view_of(const Memory& memory, const Heads& heads) { return {memory, heads.shape, heads.strides, heads.offset}; }

// [batch][shared head][head within it][position][feature]
View in_groups(const View& heads, int64_t groups) {
  View view = heads;
  const int64_t size = heads.shape[Heads::kHead] / groups;
  view.shape = joined({heads.shape[0], groups, size}, heads.shape.slice(2, 4));
  view.strides = joined({heads.strides[0], size * heads.strides[1]}, heads.strides.slice(1, 4));
  return view;
}

}  // namespace

void attend_by_head(KernelContext& context, AttentionArguments attention, int mask) {
  const Shape queries = attention.queries.shape;
  const int64_t groups = attention.keys.shape[Heads::kHead];
  if (context.has_input(mask)) {
    const View given = input_view(context, mask);
    const int64_t covered =
        std::min(attention.keys.shape[Heads::kPosition], given.shape.empty() ? kAllKeys : given.shape.back());
    attention.keys = attention.keys.part(Heads::kPosition, 0, covered);
    attention.values = attention.values.part(Heads::kPosition, 0, covered);
    attention.mask = in_groups(given.broadcast_to({queries[0], queries[1], queries[2], covered}), groups);
    attention.mask_is_bool = context.input(mask).type() == ElementType::Bool;
  }
  for (View* view : {&attention.queries, &attention.keys, &attention.values, &attention.output})
    *view = in_groups(*view, groups);
  attend(context, attention);
}

View input_heads(KernelContext& context, int input, int64_t count) {
  return view_of(context.input_memory(input), Heads::of(context.input_operand(input), "", count));
}

View output_heads(KernelContext& context, int output, int64_t count) {
  return view_of(context.output_memory(output), Heads::of(*context.outputs()[output], "", count));
}

View with_past(KernelContext& context, int past, const View& recent, int present) {
  if (!context.has_input(past) && !context.has_output(present)) return recent;
  const int64_t earlier = context.has_input(past) ? context.input(past).shape()[Heads::kPosition] : 0;
  Shape shape = recent.shape;
  shape[Heads::kPosition] += earlier;
  const View all = context.has_output(present) ? output_view(context, present) : scratch_view(context, shape);
  if (earlier > 0) copy(context, input_view(context, past), all.part(Heads::kPosition, 0, earlier));
  copy(context, recent, all.part(Heads::kPosition, earlier, recent.shape[Heads::kPosition]));
  return all;
}

void append_to_cache(KernelContext& context, int past, const View& recent, const Memory& spans, const View& present) {
  const Memory old = context.input_memory(past);
  const bool is_in_place = old.weight == nullptr && old.buffer == present.memory.buffer;
  const Shape& written = is_in_place ? recent.shape : present.shape;
  const shader::CacheParameters parameters = {
      .sizes = quad(written[0], written[1], written[2], written[3]),
      .recent_steps = quad(recent.strides[0], recent.strides[1], recent.strides[2], recent.strides[3]),
      .recent_offset = narrow(recent.offset),
      .count = narrow(written.element_count()),
      .new_positions = narrow(recent.shape[Heads::kPosition]),
      .past_positions = narrow(context.has_input(past) ? context.input(past).shape()[Heads::kPosition] : 0),
      .capacity = narrow(present.shape[Heads::kPosition]),
      .is_in_place = is_in_place};
  context.launch("append", {}, parameters, {present.memory},
                 std::array{recent.memory, is_in_place ? Memory::kNothing : old, spans}, groups_for(parameters.count),
                 2 * kMemoryCost * parameters.count);
}

void rotate(KernelContext& context, const View& input, const RotaryArguments& rotary, const View& output) {
  const auto four = [](const Shape& values) { return quad(values[0], values[1], values[2], values[3]); };
  const Tensor& table = context.input(rotary.cosines);
  const View positions =
      rotary.positions.value_or(View::dense(Memory::kNothing, {})).broadcast_to({input.shape[0], input.shape[2]});
  const shader::RotaryParameters parameters = {
      .sizes = four(input.shape),
      .input_steps = four(input.strides),
      .output_steps = four(output.strides),
      .position_steps = four(joined(positions.strides, rotary.position_steps)),
      .input_offset = narrow(input.offset),
      .output_offset = narrow(output.offset),
      .count = narrow(input.shape.element_count()),
      .pairs = narrow(rotary.rotation.pairs),
      .interleaved = rotary.rotation.interleaved,
      .has_positions = rotary.positions.has_value(),
      .table_rows = narrow(table.shape().product(0, table.rank() - 1)),
      .table_step = narrow(table.shape().back()),
      .check = context.add_check(
          "position",
          message(" is out of range for a cos_cache of {}. The text may be longer than the model allows.", table))};
  context.launch("rotary", {}, parameters, {output.memory, Memory::kStatus},
                 std::array{input.memory, context.input_memory(rotary.cosines),
                            context.input_memory(rotary.cosines + 1), positions.memory},
                 groups_for(parameters.count), 4 * kMemoryCost * parameters.count);
}

}  // namespace loadstone::gpu
