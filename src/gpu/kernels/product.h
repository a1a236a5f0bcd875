// What matrix products and convolutions share.
#pragma once

#include <optional>

#include "gpu/kernels/right_matrix.h"

namespace loadstone::gpu {

// Where a product goes, and what is done to it on the way. The residual lies as the output does.
struct Destination {
  Memory output;
  std::optional<Memory> bias;
  std::optional<Memory> residual;
  kernels::Activation activation;
};

// Has `compute` write a product of this shape, with the fused node's epilogue. A residual of another shape is added
// in a further pass.
void with_epilogue(KernelContext& context, const Shape& product, kernels::Activation activation,
                   FunctionRef<void(const Destination&)> compute);

struct Product {
  // Without its filter_steps, for which the next members say which of the right's taps it uses.
  shader::WindowParameters window;
  int64_t first_tap = 0;
  std::array<int64_t, 2> tap_steps{};
  int64_t rows = 0;
  int64_t output_offset = 0;
  // The left's and the output's steps along the batch are in elements, and the right's in its groups.
  Shape batch, left_steps, right_steps, output_steps;
};

// For rows that are `row_step` apart, in a dense output of this many columns.
shader::WindowParameters window_of_matrix(int64_t row_step, int64_t depth_step, int64_t columns);

// Whether a tap may fall outside the image, or there is more than one.
bool has_window(const shader::WindowParameters& window);
// Once its window and its channels are set.
void set_divisors(shader::ProductParameters& product);
// kHasWindow, kLeftInChunks and kRightInChunks, for chunks of this many elements.
int32_t chunk_traits_of(const shader::ProductParameters& product, int left_chunk, int right_chunk);

// The left is input 0. A bias goes on from group to group.
void multiply(KernelContext& context, const Product& product, const RightSlice& right, const Destination& destination);

}  // namespace loadstone::gpu
