#include "gpu/kernels/tiling.h"

#include <bit>

#include "base/arithmetic.h"

namespace loadstone::gpu {
namespace {

// A core's multiply-adds in a cycle. The first is that of every GPU since the GTX 10. The others lie between a
// GeForce's and a data centre's.
double rate_of(int operands) {
  switch (operands) {
    case shader::kFloatOperands: return 128;
    case shader::kSplitOperands: return 160;
    case shader::kTf32Operands: return 256;
    default: return 512;
  }
}

// Bringing a factor into shared memory and out again takes about 8 instructions, of 128 in a cycle.
constexpr double kLoadCyclesPerLine = 1.0 / 16;
// Storing an element takes about 16.
constexpr double kStoreCycles = 1.0 / 8;
// A launch takes about 3 microseconds.
constexpr double kLaunchCycles = 5000;
// A part's sum is written and read again, at 16 bytes in a cycle.
constexpr double kPartCycles = 0.5;
// A core needs this many workgroups to hide their waits, so fewer are no faster.
constexpr int64_t kFewestWorkgroups = 2;
// A shorter part would spend most of its time on starting and storing. Each is a multiple of any stage's depth.
constexpr int64_t kShortestPart = 128, kPartUnit = 64;

int64_t elements_in_parts(const shader::ProductParameters& product) {
  return int64_t{product.parts} * product.products * product.rows * round_up<int64_t>(product.columns, 4);
}

double cycles_for(const shader::ProductParameters& product, const Tile& tile, int operands, int64_t cores) {
  const auto area = static_cast<double>(tile.rows * tile.columns);
  const double step = area / rate_of(operands) + static_cast<double>(tile.rows + tile.columns) * kLoadCyclesPerLine;
  const auto turns = static_cast<double>(std::max(ceil_div(tile.count_in(product), cores), kFewestWorkgroups));
  const double joining = kLaunchCycles + kPartCycles * static_cast<double>(ceil_div(elements_in_parts(product), cores));
  return turns * (step * product.part_depth + area * kStoreCycles) + (product.parts > 1 ? joining : 0);
}

std::vector<Tile> tiles_for(const shader::ProductParameters& product, int operands, bool has_light_loads,
                            int64_t shared_bytes) {
  // Sums that are taken in runs double their registers, as do split floats. That rules the largest tile out.
  if (operands == shader::kFloatOperands) {
    if (is_deep(product)) return {kMediumTile, kSmallTile, kNarrowTile};
    return {kLargeTile, kMediumTile, kSmallTile, kNarrowTile};
  }
  // Two stages of lines, each with a spare chunk, and the rows' places.
  constexpr int64_t kLargeBytes =
      2 * (kLargeMatrixTile.rows + kLargeMatrixTile.columns) * (shader::kStageChunks + 1) * 16 + 1024;
  if (product.part_depth > shader::kLongestMatrixRun) return {};
  if (operands == shader::kSplitOperands || !has_light_loads || shared_bytes < kLargeBytes)
    return {kMediumMatrixTile, kSmallMatrixTile};
  return {kLargeMatrixTile, kMediumMatrixTile, kSmallMatrixTile};
}

}  // namespace

int64_t Tile::count_in(const shader::ProductParameters& product) const {
  return ceil_div<int64_t>(product.rows, rows) * ceil_div<int64_t>(product.columns, columns) * product.products *
         product.parts;
}

std::optional<Tile> choose_tile(shader::ProductParameters& product, int operands, bool has_light_loads,
                                const KernelContext& context) {
  constexpr int64_t kMostParts = 64;
  const Capabilities& device = context.capabilities();
  std::optional<Tile> best;
  double least = 0;
  shader::ProductParameters trial = product;
  for (int64_t parts = 1; parts <= std::clamp<int64_t>(product.depth / kShortestPart, 1, kMostParts);
       parts += (parts + 3) / 4) {
    trial.part_depth = narrow(parts > 1 ? round_up(ceil_div<int64_t>(product.depth, parts), kPartUnit) : product.depth);
    trial.parts = parts > 1 ? ceil_div(product.depth, trial.part_depth) : 1;
    if (trial.parts > 1 && elements_in_parts(trial) > context.largest_binding() / 4) break;
    for (const Tile& tile : tiles_for(trial, operands, has_light_loads, device.shared_bytes)) {
      const double cycles = cycles_for(trial, tile, operands, device.cores);
      if (best && cycles >= least) continue;
      best = tile;
      least = cycles;
      product = trial;
    }
  }
  return best;
}

int32_t choose_lanes(shader::ProductParameters& product, int form, int64_t cores) {
  // A core needs about a thousand threads' loads on their way to keep the memory busy.
  constexpr int64_t kThreadsForCore = 1024;
  // This many lanes read 256 bytes in a row. Where neighbours lie along the columns, the lanes leave as many for those.
  constexpr int64_t kFewestLanes = 16;
  const int64_t bands = ceil_div(product.rows, shader::kMostProductRows);
  const int64_t chunks = ceil_div(product.depth, form == shader::kFloats ? 8 : 128 / form);
  const bool along_depth = product.window.filter_steps[2] == 1;
  const int64_t enough = kThreadsForCore * cores / (bands * product.products * ceil_div(product.columns, 4));
  int64_t lanes = std::min(
      along_depth ? std::max(enough, kFewestLanes) : std::min(enough, shader::kThreads / kFewestLanes), chunks);
  lanes = std::clamp<int64_t>(std::max(lanes, ceil_div<int64_t>(chunks, shader::kLongestRun)), 1, shader::kThreads);
  product.lanes = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(lanes)));
  product.lane_spacing = along_depth ? 1 : shader::kThreads / product.lanes;
  return narrow(ceil_div<int64_t>(product.rows, bands));
}

}  // namespace loadstone::gpu
