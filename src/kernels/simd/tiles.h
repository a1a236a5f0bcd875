// How the float and the integer product cut a panel's rows into tiles.
#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// 32-bit x86 has eight vector registers, so its tiles take their rows in halves.
inline constexpr int kRegisterRows = HWY_ARCH_X86_32 ? kTileRows / 2 : kTileRows;

// Calls `loop` with `count`, which is 1 to kMost, as a constant.
template <int kMost, class Loop>
HWY_INLINE void with_count(int64_t count, const Loop& loop) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_count<kMost - 1>(count, loop);
  }
  loop.template operator()<kMost>();
}

// Calls `loop` with just enough vectors for these columns.
template <class Loop>
HWY_INLINE void with_vectors_for(int64_t columns, const Loop& loop) {
  with_count<kPanelVectors>((columns + kLanes - 1) / kLanes, loop);
}

// Rows are dealt evenly, because a last tile of one or two rows would wait on latency. The upcoming memory is fetched
// evenly over all tiles, at most a cache line for each of their steps.
struct TileSchedule {
  int64_t rows;
  int64_t tiles;
  int64_t steps;
  int64_t bytes_per_step;

  HWY_INLINE TileSchedule(int64_t row_count, int64_t tile_rows, int64_t tile_steps, int64_t upcoming_bytes)
      : rows(row_count),
        tiles((row_count + tile_rows - 1) / tile_rows),
        steps(tile_steps),
        bytes_per_step(upcoming_bytes == 0 ? 0 : HWY_MIN(upcoming_bytes / (tiles * steps), 64)) {}

  // Calls body(first row, rows, bytes fetched so far).
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    const int64_t tall_tiles = rows % tiles;
    const int64_t short_rows = rows / tiles;
    for (int64_t tile = 0, first_row = 0; tile < tiles; ++tile) {
      const int64_t count = short_rows + (tile < tall_tiles ? 1 : 0);
      body(first_row, count, tile * steps * bytes_per_step);
      first_row += count;
    }
  }
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
