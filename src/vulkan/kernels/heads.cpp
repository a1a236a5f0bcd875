#include "vulkan/kernels/heads.h"

#include <cmath>

#include "ops/shapes.h"
#include "vulkan/kernels/passes.h"

namespace loadstone::vulkan {
namespace {

// Up to here, most of a tile's queries would be idle.
constexpr int64_t kFewQueries = 4;
// A thread keeps 8 sums for each. Stable Diffusion's widest heads, of 160 features, take five.
constexpr int64_t kMostWidthTiles = 5;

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

void attend(KernelContext& context, const Attending& attending) {
  const View& output = attending.output;
  if (output.shape.element_count() == 0) return;
  const int64_t rank = output.shape.rank() - 2;
  const Shape batch = output.shape.slice(0, rank);
  const int64_t query_count = output.shape[rank];
  const int64_t key_count = attending.values.shape[attending.values.shape.rank() - 2];
  const int64_t depth = attending.queries.shape.back();
  const int64_t width = output.shape.back();
  const View queries = attending.queries.broadcast_to(joined(batch, {query_count, depth}));
  const View keys = attending.keys.broadcast_to(joined(batch, {key_count, depth}));
  const View values = attending.values.broadcast_to(joined(batch, {key_count, width}));
  const View mask =
      attending.mask.value_or(View::dense(Script::kNothing, {})).broadcast_to(joined(batch, {query_count, key_count}));

  const auto bounded = [](int64_t keys_away) { return narrow(std::clamp(keys_away, -kAllKeys, kAllKeys)); };
  shader::AttentionParameters parameters = {
      .offsets = {quad(0, queries.offset, keys.offset, values.offset), quad(mask.offset, output.offset)},
      .key_steps = quad(keys.strides[rank], keys.strides.back(), values.strides[rank], values.strides.back()),
      .queries = narrow(query_count),
      .keys = narrow(key_count),
      .depth = narrow(depth),
      .width = narrow(width),
      .query_step = narrow(queries.strides[rank]),
      .output_step = narrow(output.strides[rank]),
      .mask_query_step = narrow(mask.strides[rank]),
      .mask_key_step = narrow(mask.strides.back()),
      .first_key = bounded(attending.first_key),
      .end_key = bounded(attending.end_key),
      .window = bounded(attending.window),
      .scale = static_cast<float>(attending.scale.value_or(1 / std::sqrt(static_cast<double>(depth)))),
      .softcap = attending.softcap,
      .unseeing = attending.unseeing};
  parameters.batch_rank = describe_axes(
      batch, std::array{queries.strides, keys.strides, values.strides, mask.strides, output.strides}, parameters.batch);

  const std::array reads = {queries.memory, keys.memory, values.memory, mask.memory};
  const int32_t mask_kind = !attending.mask          ? shader::kNoMask
                            : attending.mask_is_bool ? shader::kBoolMask
                                                     : shader::kAddedMask;
  const int32_t is_capped = attending.softcap > 0;
  const int64_t tiles = ceil_div<int64_t>(width, shader::kAttentionTile);
  if (query_count <= kFewQueries) {
    const int64_t groups = batch.element_count() * query_count * tiles;
    return context.dispatch(Shader::QueryAttention, std::array{mask_kind, is_capped}, parameters, {output.memory},
                            reads, groups, groups * key_count * (depth + shader::kAttentionTile) * kMemoryCost);
  }
  const int64_t groups_across = ceil_div(tiles, kMostWidthTiles);
  const int64_t width_tiles = ceil_div(tiles, groups_across);
  const int64_t groups = batch.element_count() * ceil_div<int64_t>(query_count, shader::kAttentionTile) * groups_across;
  // Its tile is smaller than a product's, and so about half as fast.
  const int64_t cost = 2 * shader::kAttentionTile * key_count * (depth + width_tiles * shader::kAttentionTile);
  context.dispatch(Shader::TiledAttention, std::array{mask_kind, is_capped, narrow(width_tiles)}, parameters,
                   {output.memory}, reads, groups, checked_multiply(groups, cost));
}

void attend_by_head(KernelContext& context, Attending attending, int mask, int64_t first_item) {
  const Shape queries = attending.queries.shape;
  const int64_t groups = attending.keys.shape[Heads::kHead];
  if (context.has_input(mask)) {
    const View given = input_view(context, mask);
    const int64_t covered =
        std::min(attending.keys.shape[Heads::kPosition], given.shape.empty() ? kAllKeys : given.shape.back());
    attending.keys = attending.keys.part(Heads::kPosition, 0, covered);
    attending.values = attending.values.part(Heads::kPosition, 0, covered);
    const View all = given.broadcast_to({first_item + queries[0], queries[1], queries[2], covered});
    attending.mask = in_groups(all.part(Heads::kBatch, first_item, queries[0]), groups);
    attending.mask_is_bool = context.input(mask).type() == ElementType::Bool;
  }
  for (View* view : {&attending.queries, &attending.keys, &attending.values, &attending.output})
    *view = in_groups(*view, groups);
  attend(context, attending);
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

void rotate(KernelContext& context, const View& input, const Rotating& rotating, const View& output) {
  const auto four = [](const Shape& values) { return quad(values[0], values[1], values[2], values[3]); };
  const Tensor& table = context.input(rotating.cosines);
  const View positions =
      rotating.positions.value_or(View::dense(Script::kNothing, {})).broadcast_to({input.shape[0], input.shape[2]});
  const shader::RotaryParameters parameters = {
      .sizes = four(input.shape),
      .input_steps = four(input.strides),
      .output_steps = four(output.strides),
      .position_steps = four(joined(positions.strides, rotating.position_steps)),
      .input_offset = narrow(input.offset),
      .output_offset = narrow(output.offset),
      .count = narrow(input.shape.element_count()),
      .pairs = narrow(rotating.rotation.pairs),
      .interleaved = rotating.rotation.interleaved,
      .has_positions = rotating.positions.has_value(),
      .first_position = narrow(rotating.first_position),
      .table_rows = narrow(table.shape().product(0, table.rank() - 1)),
      .table_step = narrow(table.shape().back()),
      .check = context.add_check(
          "position",
          message("is out of range for a cos_cache of {}. The text may be longer than the model allows.", table))};
  context.dispatch(Shader::Rotary, {}, parameters, {output.memory, Script::kStatus},
                   std::array{input.memory, context.input_memory(rotating.cosines),
                              context.input_memory(rotating.cosines + 1), positions.memory},
                   groups_for(parameters.count), 4 * kMemoryCost * parameters.count);
}

}  // namespace loadstone::vulkan
