#include "kernels/convolution.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "kernels/window_rows.h"

namespace loadstone::kernels {
namespace {

int64_t packed_group_size(const KernelTable& kernels, const Filters& filters) {
  return packed_size(kernels, filters.inputs_per_group * filters.taps, filters.outputs_per_group);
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

// The tables that describe the windows, and then the padded image.
int64_t convolution_scratch_bytes(const Filters& filters, const Window& window, int64_t batch) {
  if (filters.is_depthwise()) return 0;
  Shape padded = padded_extent(window);
  if (padded == window.input) return window_table_bytes(window);
  padded.append(Shape{batch, filters.groups, filters.inputs_per_group, sizeof(float)});
  return checked_add(window_table_bytes(window), padded.element_count());
}

void convolve(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
              const ImagePair& images, const float* packed, const AfterSteps& after, std::byte* scratch) {
  if (filters.is_depthwise()) {
    convolve_depthwise(kernels, threads, window, images, filters.groups, packed, after);
    return;
  }

  const float* input = images.input;
  int64_t pixel_stride = images.input_stride;
  if (padded_extent(window) != window.input) {
    constexpr int64_t kSize = sizeof(float);
    std::byte* padded = scratch + window_table_bytes(window);
    pixel_stride = filters.groups * filters.inputs_per_group;
    copy_padded(threads, window, images.batch, reinterpret_cast<const std::byte*>(input), images.input_stride * kSize,
                pixel_stride * kSize, std::byte{0}, padded);
    input = reinterpret_cast<const float*>(padded);
  }

  // Adjacent taps join into one run, which matters when there are few channels.
  const bool joins_taps = window.dilation.back() * pixel_stride == filters.inputs_per_group;
  const WindowRows rows = describe_windows(window, images.batch, pixel_stride, joins_taps, scratch);
  const MatrixProduct windows = {.rows = rows.rows,
                                 .segments = rows.segments,
                                 .segment_depth = filters.inputs_per_group * (joins_taps ? window.taps.back() : 1),
                                 .columns = filters.outputs_per_group,
                                 .output_stride = images.output_stride};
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
