#include "kernels/window_rows.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"

namespace loadstone::kernels {

Shape padded_extent(const Window& window) {
  Shape extent = window.input;
  for (int64_t i = 0; i < window.rank(); ++i) extent[i] += window.pad_before[i] + window.pad_after[i];
  return extent;
}

void copy_padded(const Threads& threads, const Window& window, int64_t batch, const std::byte* images,
                 int64_t pixel_stride, int64_t pixel_size, std::byte filler, std::byte* padded) {
  const Shape extent = padded_extent(window);
  const int64_t last = window.rank() - 1;
  const int64_t line_size = extent[last] * pixel_size;
  threads.for_ranges(batch * extent.product(0, last), line_size / 4 + 1, [&](int64_t first, int64_t end) {
    for (int64_t line = first; line < end; ++line) {
      int64_t rest = line;
      int64_t source_pixel = 0;
      int64_t step = window.input[last];
      bool inside = true;
      for (int64_t i = last - 1; i >= 0; --i) {
        const int64_t position = rest % extent[i] - window.pad_before[i];
        inside = inside && position >= 0 && position < window.input[i];
        source_pixel += position * step;
        step *= window.input[i];
        rest /= extent[i];
      }
      std::byte* target = padded + line * line_size;
      std::byte* line_end = target + line_size;
      if (inside) {
        const std::byte* source = images + (rest * step + source_pixel) * pixel_stride;
        const int64_t pixels_per_copy = pixel_stride == pixel_size ? window.input[last] : 1;
        target = std::fill_n(target, window.pad_before[last] * pixel_size, filler);
        for (int64_t pixel = 0; pixel < window.input[last]; pixel += pixels_per_copy) {
          target = std::copy_n(source + pixel * pixel_stride, pixels_per_copy * pixel_size, target);
        }
      }
      std::fill(target, line_end, filler);
    }
  });
}

int64_t window_table_bytes(const Window& window) {
  return round_up<int64_t>(checked_add((window.rank() + 1) * int64_t{sizeof(RowLevel)},
                                       checked_multiply(window.taps.element_count(), sizeof(int64_t))),
                           kAlignment);
}

WindowRows describe_windows(const Window& window, int64_t batch, int64_t pixel_stride, bool joins_taps,
                            std::byte* tables) {
  const Shape extent = padded_extent(window);
  const int64_t rank = window.rank();
  auto* levels = reinterpret_cast<RowLevel*>(tables);
  auto* segments = reinterpret_cast<int64_t*>(levels + rank + 1);
  int64_t segment_count = 1;
  segments[0] = 0;

  int64_t step = pixel_stride;
  for (int64_t i = rank - 1; i >= 0; --i) {
    levels[i + 1] = {window.output[i], window.stride[i] * step};
    if (i < rank - 1 || !joins_taps) {
      for (int64_t s = segment_count; s < segment_count * window.taps[i]; ++s) {
        segments[s] = segments[s - segment_count] + window.dilation[i] * step;
      }
      segment_count *= window.taps[i];
    }
    step *= extent[i];
  }
  levels[0] = {batch, step};
  return {{levels, static_cast<size_t>(rank + 1)}, {segments, static_cast<size_t>(segment_count)}};
}

}  // namespace loadstone::kernels
