// The launches for one attention, and the rule that chooses among its shaders.
#include <bit>
#include <cmath>

#include "base/arithmetic.h"
#include "gpu/kernels/heads.h"
#include "gpu/kernels/passes.h"
#include "ops/shapes.h"

namespace loadstone::gpu {
namespace {

// Up to here, reading the keys takes longer than the arithmetic, and most of a tile's queries would be idle.
constexpr int64_t kFewQueries = 4;
// A thread keeps 16 sums for each. Stable Diffusion's widest heads, of 160 features, take five.
constexpr int64_t kMostWidthTiles = 5;

bool lies_in_chunks(const View& view) {
  int64_t all = view.offset | view.shape.back();
  for (int64_t axis = 0; axis < view.shape.rank() - 1; ++axis) all |= view.shape[axis] > 1 ? view.strides[axis] : 0;
  return view.strides.back() == 1 && all % 8 == 0;
}

// Such as keys that were given transposed. A copy costs little beside a tile of queries.
View brought_into_chunks(KernelContext& context, const View& view) {
  if (lies_in_chunks(view)) return view;
  const View dense = View::dense(context.scratch(view.shape.element_count(), view.memory.type), view.shape);
  copy(context, view, dense);
  return dense;
}

struct AttentionLaunch {
  KernelContext& context;
  shader::AttentionParameters parameters;
  int64_t heads;
  Memory output;
  std::vector<Memory> reads;
  std::vector<int32_t> constants;  // Up to kInChunks. Each shader sets the fourth.

  bool is_in_chunks() const { return constants[4] != 0; }

  void launch(std::string_view shader, int64_t size, const Memory& target, int64_t groups, int64_t group_cost) {
    constants[3] = narrow(size);
    context.launch(shader, constants, parameters, {target}, reads, groups, checked_multiply(groups, group_cost),
                   constants[2] != 0);
  }
};

void attend_in_parts(AttentionLaunch attention) {
  shader::AttentionParameters& parameters = attention.parameters;
  const shader::ivec4* last = &parameters.batch[2 * static_cast<size_t>(std::max(parameters.batch_rank - 1, 0))];
  const bool shares = parameters.batch_rank > 0 && last[0][2] == 0 && last[0][3] == 0 && last[1][2] == 0;
  parameters.sharing = shares ? last[0][0] : 1;
  parameters.lanes = static_cast<int>(std::bit_ceil(static_cast<uint32_t>(ceil_div(parameters.width, 4))));
  const int64_t rows = int64_t{parameters.sharing} * parameters.queries;
  const int64_t bands = ceil_div<int64_t>(rows, shader::kMostSharingQueries);
  const int64_t tasks = attention.heads / parameters.sharing * bands;
  // Four workgroups for a core keep the memory busy. Each takes a tile of keys or more, and no more than one run.
  const int64_t wanted = std::max<int64_t>(ceil_div(4 * attention.context.capabilities().cores, tasks),
                                           ceil_div(parameters.keys, shader::kLongestRun));
  parameters.parts = narrow(
      std::clamp<int64_t>(std::min<int64_t>(wanted, ceil_div(parameters.keys, shader::kThreads)), 1, shader::kThreads));

  const int64_t queries = attention.heads * parameters.queries;
  const Memory parts = attention.context.scratch(queries * parameters.parts * (round_up(parameters.width, 4) + 4));
  attention.launch(
      "query_attention", ceil_div(rows, bands), parts, tasks * parameters.parts,
      int64_t{ceil_div(parameters.keys, parameters.parts)} * (parameters.depth + parameters.width) * kMemoryCost);
  attention.reads.push_back(parts);
  attention.launch("join_attention", 0, attention.output, queries,
                   int64_t{parameters.parts} * parameters.width * kMemoryCost);
}

// As kMostSteps in matrix_attention.comp. It is 0 if that shader cannot be used.
int64_t matrix_steps_for(const AttentionLaunch& attention) {
  const auto is_bfloat16 = [](const Memory& memory) { return memory.type == ElementType::Bfloat16; };
  if (!attention.context.may_take(kHalfAttention) || !attention.is_in_chunks() || attention.parameters.depth == 0 ||
      std::ranges::any_of(attention.reads, is_bfloat16))
    return 0;
  for (const int64_t steps : {4, 8, 10}) {
    // Vulkan needs the most: the lines of 32 keys and values, and 17 KB for the scores, the weights and the plain way.
    const int64_t bytes = 64 * (2 * steps + 1) * 16 + 17 * 1024;
    if (std::max(attention.parameters.depth, attention.parameters.width) <= 16 * steps &&
        bytes <= attention.context.capabilities().shared_bytes)
      return steps;
  }
  return 0;
}

void attend_in_tiles(AttentionLaunch attention) {
  const shader::AttentionParameters& parameters = attention.parameters;
  const int64_t groups = attention.heads * ceil_div(parameters.queries, shader::kQueryTile);
  const int64_t scores = int64_t{shader::kQueryTile} * parameters.keys;
  if (const int64_t steps = matrix_steps_for(attention); steps > 0) {
    attention.constants.insert(attention.constants.end(),
                               {ceil_div(parameters.depth, 16), ceil_div(parameters.width, 16)});
    return attention.launch("matrix_attention", steps, attention.output, groups,
                            scores * (parameters.depth + parameters.width) / 2);
  }
  const int64_t tiles = ceil_div(parameters.width, shader::kAttentionTile);
  const int64_t across = ceil_div(tiles, kMostWidthTiles);
  const int64_t width_tiles = ceil_div(tiles, across);
  // Its tile is smaller than a product's, and so about half as fast.
  attention.launch("tiled_attention", width_tiles, attention.output, groups * across,
                   2 * scores * (parameters.depth + width_tiles * shader::kAttentionTile));
}

}  // namespace

void attend(KernelContext& context, const AttentionArguments& attention) {
  const View& output = attention.output;
  if (output.shape.element_count() == 0) return;
  const int64_t rank = output.shape.rank() - 2;
  const Shape batch = output.shape.slice(0, rank);
  const int64_t query_count = output.shape[rank];
  const int64_t key_count = attention.values.shape[attention.values.shape.rank() - 2];
  const int64_t depth = attention.queries.shape.back();
  const int64_t width = output.shape.back();
  const bool repays_copies = query_count >= shader::kQueryTile / 2 && depth % 8 == 0 && lies_in_chunks(output);
  const auto operand = [&](const View& view) { return repays_copies ? brought_into_chunks(context, view) : view; };
  const View queries = operand(attention.queries).broadcast_to(joined(batch, {query_count, depth}));
  const View keys = operand(attention.keys).broadcast_to(joined(batch, {key_count, depth}));
  const View values = operand(attention.values).broadcast_to(joined(batch, {key_count, width}));
  const View mask =
      attention.mask.value_or(View::dense(Memory::kNothing, {})).broadcast_to(joined(batch, {query_count, key_count}));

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
      .first_key = bounded(attention.first_key),
      .end_key = bounded(attention.end_key),
      .window = bounded(attention.window),
      .scale = static_cast<float>(attention.scale.value_or(1 / std::sqrt(static_cast<double>(depth)))),
      .softcap = attention.softcap,
      .empty_result = attention.empty_result};
  const int32_t has_spans = attention.spans.has_value();
  Shape span_strides = Shape::filled(rank + 2, 0);
  span_strides[0] = has_spans != 0 ? 2 : 0;
  parameters.batch_rank = describe_axes(
      batch, std::array{queries.strides, keys.strides, values.strides, mask.strides, output.strides, span_strides},
      parameters.batch);

  const int32_t mask_kind = !attention.mask          ? shader::kNoMask
                            : attention.mask_is_bool ? shader::kBoolMask
                                                     : shader::kAddedMask;
  const bool in_chunks = std::ranges::all_of(std::array{queries, keys, values, output}, lies_in_chunks);
  const AttentionLaunch launch = {
      context,
      parameters,
      batch.element_count(),
      output.memory,
      {queries.memory, keys.memory, values.memory, mask.memory, attention.spans.value_or(Memory::kNothing)},
      {mask_kind, attention.softcap > 0, has_spans, 0, in_chunks}};
  const bool are_few =
      query_count <= kFewQueries && depth <= shader::kDeepestFewQueries && width <= shader::kWidestFewQueries;
  are_few ? attend_in_parts(launch) : attend_in_tiles(launch);
}

}  // namespace loadstone::gpu
