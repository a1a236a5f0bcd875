// How a convolution is cut into Winograd's tiles, and whether that pays.
//
// A transformed tile has a value for each point and channel. The values of one point, over a block of tiles, are a
// plane. Each plane is then an ordinary matrix product with that point's plane of the transformed filters.
#pragma once

#include <array>
#include <optional>

#include "kernels/convolution.h"
#include "kernels/winograd_matrices.h"

namespace loadstone::kernels {

// The input channels in a slice of the filters. Each slice costs a pass over the sums, and its 36 planes take 290 KB.
inline constexpr int64_t kSliceChannels = 32;

// A tile is 4 x 4 outputs. For a filter of two axes, its sides lie along those. For a filter of one axis, both lie
// along that one: the tile is 16 outputs in a row, and a filter of over 5 taps is folded into rows of 4.
struct TileSide {
  int image_axis;   // 0 is down and 1 across.
  int64_t spacing;  // In taps.
  int taps;         // With 1, this side is not transformed.

  int64_t points() const { return taps + kWinogradOutputs - 1; }
};

struct WinogradPlan {
  std::array<WindowAxis, 2> axes;
  TileSide outer;
  TileSide inner;
  std::array<int64_t, 2> tiles;  // Along each image axis.
  int64_t tile_count;            // In the whole batch.
  int64_t inputs;
  int64_t outputs;
  int64_t tiles_per_block;
  // Otherwise each block transforms the filters for itself, a slice at a time.
  bool shares_filters;

  // Whether the method applies to these filters with some window.
  static bool may_take(const KernelTable& kernels, const Filters& filters);
  // Empty if the method does not apply.
  static std::optional<WinogradPlan> of(const KernelTable& kernels, const Filters& filters, const Window& window,
                                        int64_t batch);

  // Whether it is faster than the plain product. That depends on the shapes and the processor alone.
  bool pays(const KernelTable& kernels) const;

  int64_t scratch_bytes(const KernelTable& kernels, int thread_count) const;

  bool is_flat() const { return outer.taps == 1; }
  int64_t plane_count() const { return (is_flat() ? 1 : outer.points()) * inner.points(); }
  // After those of the points come the two planes of winograd_accuracy.h. They have one row for each tile.
  int64_t planes_with_bounds() const { return plane_count() + 2; }
  int64_t rows_per_tile() const { return is_flat() ? kWinogradOutputs : 1; }
  // Outputs along an image axis that one tile covers, counted in dilations.
  int64_t tile_span(int axis) const {
    return (outer.image_axis == axis ? kWinogradOutputs : 1) * int64_t{inner.image_axis == axis ? kWinogradOutputs : 1};
  }
  // The inputs that its windows cover, likewise.
  int64_t input_span(int axis) const { return tile_span(axis) + axes[axis].taps - 1; }
};

// The scratch memory, in floats. The shared filters come first, and then each thread's planes, and a tile's inputs.
struct WinogradPlanes {
  int64_t width, slice, input_step, filter_step, sum_step, shared, own_planes, per_thread;

  WinogradPlanes(const KernelTable& kernels, const WinogradPlan& plan);
};

}  // namespace loadstone::kernels
