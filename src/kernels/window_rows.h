// A convolution's windows as the rows of a product, for elements of any size.
#pragma once

#include <cstddef>

#include "kernels/image_windows.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {

Shape padded_extent(const Window& window);

// Writes channels-last images densely, surrounded by bytes of `filler`. Sizes and strides are in bytes.
void copy_padded(const Threads& threads, const Window& window, int64_t batch, const std::byte* images,
                 int64_t pixel_stride, int64_t pixel_size, std::byte filler, std::byte* padded);

struct WindowRows {
  std::span<const RowLevel> rows;
  std::span<const int64_t> segments;
};

// Whole cache lines.
int64_t window_table_bytes(const Window& window);

// For images that have their padding. With `joins_taps`, the taps along the last axis are one segment, which needs
// them to be adjacent. The result lies in `tables`.
WindowRows describe_windows(const Window& window, int64_t batch, int64_t pixel_stride, bool joins_taps,
                            std::byte* tables);

}  // namespace loadstone::kernels
