#include "kernels/winograd_plan.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/packing.h"

namespace loadstone::kernels {
namespace {

// Filters that are larger when transformed would come from main memory, which is slower than transforming them again.
constexpr int64_t kMostSharedFilterBytes = int64_t{4} << 20;
constexpr int64_t kMostFilterTaps = int64_t{kMostWinogradTaps} * kMostWinogradTaps;

// An odd number of cache lines, so that a tile's points fall into different cache sets.
int64_t plane_step(int64_t floats) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return (ceil_div(floats, kLine) | 1) * kLine;
}

}  // namespace

WinogradPlanes::WinogradPlanes(const KernelTable& kernels, const WinogradPlan& plan)
    : width(std::min(kernels.panel_width, round_up(plan.outputs, kernels.lanes))),
      slice(plan.shares_filters ? plan.inputs : ceil_div(plan.inputs, ceil_div(plan.inputs, kSliceChannels))),
      input_step(plane_step(checked_multiply(plan.tiles_per_block * plan.rows_per_tile(), plan.inputs))),
      filter_step(plane_step(slice * width)),
      sum_step(plane_step(plan.tiles_per_block * plan.rows_per_tile() * width)),
      shared(plan.shares_filters ? ceil_div(plan.outputs, width) * plan.planes_with_bounds() * filter_step : 0),
      own_planes(
          checked_multiply(plan.planes_with_bounds(), input_step + sum_step + (plan.shares_filters ? 0 : filter_step))),
      per_thread(checked_add(own_planes, plane_step(plan.input_span(0) * plan.input_span(1) * plan.inputs))) {}

bool WinogradPlan::may_take(const KernelTable& kernels, const Filters& filters) {
  return filters.taps >= 2 && filters.taps <= kMostFilterTaps && filters.groups == 1 && filters.spatial_rank <= 2 &&
         filters.inputs_per_group > 0 && filters.outputs_per_group > 0 && !filters.is_lanewise() &&
         !is_packed_by_columns(kernels, filters.taps * filters.inputs_per_group, filters.outputs_per_group);
}

std::optional<WinogradPlan> WinogradPlan::of(const KernelTable& kernels, const Filters& filters, const Window& window,
                                             int64_t batch) {
  if (!may_take(kernels, filters) || window.stride.element_count() != 1) return std::nullopt;
  WinogradPlan plan = {.axes = {window.down(), window.across()},
                       .inputs = filters.inputs_per_group,
                       .outputs = filters.outputs_per_group};
  const auto side = [](int axis, int64_t spacing, int64_t taps) {
    return TileSide{axis, spacing, static_cast<int>(std::min<int64_t>(taps, kMostWinogradTaps + 1))};
  };
  if (const int axis = plan.axes[1].taps > 1 ? 1 : 0; plan.axes[axis].taps == filters.taps) {
    const bool folds = filters.taps > kMostWinogradTaps;
    plan.outer = side(axis, kWinogradOutputs, folds ? ceil_div<int64_t>(filters.taps, kWinogradOutputs) : 1);
    plan.inner = side(axis, 1, folds ? kWinogradOutputs : filters.taps);
  } else {
    plan.outer = side(0, 1, plan.axes[0].taps);
    plan.inner = side(1, 1, plan.axes[1].taps);
  }
  if (std::max(plan.outer.taps, plan.inner.taps) > kMostWinogradTaps) return std::nullopt;

  plan.tile_count = batch;
  for (const int axis : {0, 1}) {
    const WindowAxis& along = plan.axes[axis];
    plan.tiles[axis] =
        std::min(along.dilation, along.output) * ceil_div(ceil_div(along.output, along.dilation), plan.tile_span(axis));
    plan.tile_count = checked_multiply(plan.tile_count, plan.tiles[axis]);
  }

  // Transforming the filters costs about as much as multiplying five rows with them, which 48 rows make up for.
  constexpr int64_t kRowsPerTransform = 48;
  const int64_t plane_bytes = plan.plane_count() * int64_t{sizeof(float)};
  const int64_t rows = checked_multiply(plan.tile_count, plan.rows_per_tile());
  plan.shares_filters = rows > kRowsPerTransform &&
                        plan.inputs * round_up(plan.outputs, kernels.lanes) <= kMostSharedFilterBytes / plane_bytes;
  // A block's inputs and sums take half the second-level cache, if that leaves two tiles of rows for each filter.
  const int64_t fitting =
      processor().level2_bytes / 2 / plane_bytes / (plan.inputs + std::min(plan.outputs, kernels.panel_width));
  const int64_t block_rows =
      plan.shares_filters ? std::clamp<int64_t>(fitting / kTileRows, 2, 8) * kTileRows : kRowsPerTransform;
  plan.tiles_per_block = std::clamp<int64_t>(plan.tile_count, 1, block_rows / plan.rows_per_tile());
  return plan;
}

// Costs count multiply-adds of a vector.
bool WinogradPlan::pays(const KernelTable& kernels) const {
  // A point's vector is loaded and stored in each of two passes, and a tile also has calls and addresses to work out.
  constexpr double kPerPoint = 9;
  constexpr double kPerTile = 700;
  // Fewer rows than this wait for the loads of the filters.
  constexpr int64_t kLeastRows = 4;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double output_vectors = real(ceil_div(outputs, kernels.lanes));
  const double per_row = real(inputs) * output_vectors;
  const double direct = real(tile_count) / real(std::max<int64_t>(tiles[0] * tiles[1], 1)) *
                        real(axes[0].output * axes[1].output) * real(axes[0].taps * axes[1].taps) * per_row;
  const double transforms = real(shares_filters ? 1 : ceil_div(tile_count, tiles_per_block));
  const double products = real(plane_count()) * per_row *
                              (real(std::max(tile_count * rows_per_tile(), kLeastRows)) + kPerPoint * transforms) +
                          real((planes_with_bounds() - plane_count()) * tile_count) * per_row;
  const double points = real(plane_count() * rows_per_tile());
  // Planes are shallow, and their sums go through memory.
  constexpr double kProductOverhead = 1.15;
  return kProductOverhead * products +
             real(tile_count) *
                 (kPerTile + kPerPoint * points * (real(ceil_div(inputs, kernels.lanes)) + output_vectors)) <
         direct;
}

int64_t WinogradPlan::scratch_bytes(const KernelTable& kernels, int thread_count) const {
  const WinogradPlanes planes(kernels, *this);
  return checked_multiply(checked_add(planes.shared, checked_multiply(thread_count, planes.per_thread)), sizeof(float));
}

}  // namespace loadstone::kernels
