// The rule that cuts a product into tiles, and its depth into parts. It estimates the time of each choice from the
// shape and the number of cores. Nothing is timed on the user's machine, so a product always gives the same bits there.
#pragma once

#include <optional>

#include "gpu/kernel.h"
#include "gpu/shaders/interface.h"

namespace loadstone::gpu {

struct Tile {
  std::array<int32_t, 3> sizes;  // The shader's SIZE constants. A matrix engine has only two.
  int64_t rows;
  int64_t columns;

  // For all products and parts.
  int64_t count_in(const shader::ProductParameters& product) const;
};

// Each takes 15 KB of shared memory at most, of the 16 that Vulkan promises.
inline constexpr Tile kNarrowTile = {{4, 1, 1}, 128, 16}, kSmallTile = {{16, 1, 1}, 32, 64},
                      kMediumTile = {{16, 2, 1}, 64, 64}, kLargeTile = {{16, 2, 2}, 64, 128};
// The last has 128 sums for a thread, which is half of its registers.
inline constexpr Tile kSmallMatrixTile = {{2, 2}, 64, 64}, kMediumMatrixTile = {{4, 2}, 128, 64},
                      kLargeMatrixTile = {{4, 4}, 128, 128};

// Sets the product's parts. `operands` is as in interface.h. There is always a tile for kFloatOperands, and for the
// others only if the parts that a long depth needs fit a buffer. Loads are light if both factors come in chunks, and
// the right one is no wider than the operands. Others take registers that the largest matrix tile lacks.
std::optional<Tile> choose_tile(shader::ProductParameters& product, int operands, bool has_light_loads,
                                const KernelContext& context);

// Whether the sums of a part of this product must be taken in runs.
inline bool is_deep(const shader::ProductParameters& product) { return product.part_depth > shader::kLongestRun; }

// For a product of few rows. Sets its lanes, and returns the rows of a workgroup.
int32_t choose_lanes(shader::ProductParameters& product, int form, int64_t cores);

}  // namespace loadstone::gpu
