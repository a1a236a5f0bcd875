// Convolution of stride 1 by Winograd's method, with a quarter to a half of the multiplications.
//
// It reads the ordinary packed filters and transforms them in each run. So weights are held once, at their own size,
// and the real shapes decide whether the method pays.
#pragma once

#include <array>
#include <optional>

#include "kernels/convolution.h"

namespace loadstone::kernels {

// A tile is 4 x 4 outputs. For a filter of two axes, its sides lie along those. For a filter of one axis, both lie
// along that one: the tile is 16 outputs in a row, and a filter of over 5 taps is folded into rows of 4.
struct TileSide {
  int image_axis;   // 0 is down and 1 across.
  int64_t spacing;  // In taps.
  int taps;         // With 1, this side is not transformed.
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

  // Empty if the method does not apply. The filters must not be packed by columns.
  static std::optional<WinogradPlan> of(const KernelTable& kernels, const Filters& filters, const Window& window,
                                        int64_t batch);

  // Whether it is faster than the plain product. That depends on the shapes and the processor alone.
  bool pays(const KernelTable& kernels) const;

  int64_t scratch_bytes(const KernelTable& kernels, int thread_count) const;
};

void convolve_by_winograd(const KernelTable& kernels, const Threads& threads, const WinogradPlan& plan,
                          const ImagePair& images, const float* packed, const AfterSteps& after, float* scratch);

}  // namespace loadstone::kernels
