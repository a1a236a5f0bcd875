#include "kernels/convolution.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"

namespace loadstone::kernels {
namespace {

int64_t packed_group_size(const KernelTable& kernels, const Filters& filters) {
  return packed_size(kernels, filters.inputs_per_group * filters.taps, filters.outputs_per_group);
}

Shape padded_extent(const Window& window) {
  Shape extent = window.input;
  for (int64_t i = 0; i < window.rank(); ++i) extent[i] += window.pad_before[i] + window.pad_after[i];
  return extent;
}

// The scratch memory starts with the row levels and the segment offsets. The padded image follows.
int64_t table_bytes(const Filters& filters) {
  return round_up<int64_t>(
      (filters.spatial_rank + 1) * int64_t{sizeof(RowLevel)} + filters.taps * int64_t{sizeof(int64_t)}, kAlignment);
}

// Writes the images, dense and surrounded by zeros.
void copy_padded(const Threads& threads, const Window& window, const ImagePair& images, int64_t channels,
                 const Shape& extent, float* padded) {
  const int64_t last = window.rank() - 1;
  const int64_t line_size = extent[last] * channels;
  threads.for_ranges(images.batch * extent.product(0, last), line_size, [&](int64_t first, int64_t end) {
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
      float* target = padded + line * line_size;
      float* line_end = target + line_size;
      if (inside) {
        const float* source = images.input + (rest * step + source_pixel) * images.input_stride;
        const int64_t pixels_per_copy = images.input_stride == channels ? window.input[last] : 1;
        target = std::fill_n(target, window.pad_before[last] * channels, 0.0F);
        for (int64_t pixel = 0; pixel < window.input[last]; pixel += pixels_per_copy) {
          target = std::copy_n(source + pixel * images.input_stride, pixels_per_copy * channels, target);
        }
      }
      std::fill(target, line_end, 0.0F);
    }
  });
}

// Describes the windows of an unpadded image as the rows of a product.
void describe_windows(const Filters& filters, const Window& window, const Shape& extent, int64_t batch,
                      int64_t pixel_stride, std::byte* tables, MatrixProduct& product) {
  const int64_t rank = window.rank();
  auto* levels = reinterpret_cast<RowLevel*>(tables);
  auto* segments = reinterpret_cast<int64_t*>(levels + rank + 1);
  int64_t segment_count = 1;
  segments[0] = 0;
  product.segment_depth = filters.inputs_per_group;

  int64_t step = pixel_stride;
  for (int64_t i = rank - 1; i >= 0; --i) {
    levels[i + 1] = {window.output[i], window.stride[i] * step};
    // Adjacent taps join into one run, which matters when there are few channels.
    if (i == rank - 1 && window.dilation[i] * step == filters.inputs_per_group) {
      product.segment_depth *= window.taps[i];
    } else {
      for (int64_t s = segment_count; s < segment_count * window.taps[i]; ++s) {
        segments[s] = segments[s - segment_count] + window.dilation[i] * step;
      }
      segment_count *= window.taps[i];
    }
    step *= extent[i];
  }
  levels[0] = {batch, step};
  product.rows = {levels, static_cast<size_t>(rank + 1)};
  product.segments = {segments, static_cast<size_t>(segment_count)};
}

}  // namespace

int64_t packed_filters_size(const KernelTable& kernels, const Filters& filters) {
  if (filters.is_depthwise()) return round_up<int64_t>(filters.groups * filters.taps, kAlignment / sizeof(float));
  return checked_multiply(filters.groups, packed_group_size(kernels, filters));
}

void pack_filters(const KernelTable& kernels, const Threads& threads, const Filters& filters, const void* weights,
                  float* packed) {
  if (filters.is_depthwise()) {
    kernels.transpose(weights, filters.taps, filters.groups, filters.taps, packed, filters.groups);
    return;
  }
  const int64_t depth = filters.inputs_per_group * filters.taps;
  const int64_t group_bytes = filters.outputs_per_group * depth * int64_t{sizeof(float)};
  for (int64_t group = 0; group < filters.groups; ++group) {
    pack(kernels, threads,
         {.data = static_cast<const std::byte*>(weights) + group * group_bytes,
          .depth = depth,
          .columns = filters.outputs_per_group,
          .stride = depth,
          .transposed = true,
          .taps = filters.taps},
         packed + group * packed_group_size(kernels, filters));
  }
}

int64_t convolution_scratch_bytes(const Filters& filters, const Window& window, int64_t batch) {
  if (filters.is_depthwise()) return 0;
  Shape padded = padded_extent(window);
  if (padded == window.input) return table_bytes(filters);
  padded.append(Shape{batch, filters.groups, filters.inputs_per_group, sizeof(float)});
  return checked_add(table_bytes(filters), padded.element_count());
}

void convolve(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
              const ImagePair& images, const float* packed, const AfterSteps& after, std::byte* scratch) {
  if (filters.is_depthwise()) {
    convolve_depthwise(kernels, threads, window, images, filters.groups, packed, after);
    return;
  }

  const Shape extent = padded_extent(window);
  const float* input = images.input;
  int64_t pixel_stride = images.input_stride;
  if (extent != window.input) {
    auto* padded = reinterpret_cast<float*>(scratch + table_bytes(filters));
    pixel_stride = filters.groups * filters.inputs_per_group;
    copy_padded(threads, window, images, pixel_stride, extent, padded);
    input = padded;
  }

  MatrixProduct windows = {.columns = filters.outputs_per_group, .output_stride = images.output_stride};
  describe_windows(filters, window, extent, images.batch, pixel_stride, scratch, windows);
  const auto multiply_group = [&](int64_t group, const Threads& group_threads, int) {
    MatrixProduct product = windows;
    product.left = input + group * filters.inputs_per_group;
    product.packed_right = packed + group * packed_group_size(kernels, filters);
    product.output = images.output + group * filters.outputs_per_group;
    product.after = after_steps_from(after, 0, group * filters.outputs_per_group);
    multiply(kernels, group_threads, product);
  };
  const int64_t group_cost = images.batch * window.output.element_count() * packed_group_size(kernels, filters);
  share_products(threads, filters.groups, group_cost, multiply_group);
}

}  // namespace loadstone::kernels
