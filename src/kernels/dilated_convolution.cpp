#include "kernels/dilated_convolution.h"

#include <array>

#include "base/arithmetic.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"

namespace loadstone::kernels {
namespace {

constexpr int64_t kMostTaps = 49;

// Calls visit(first output, end, their taps) for each run of outputs that have the same taps inside the image.
template <class Visit>
void for_each_tap_run(const WindowAxis& axis, const Visit& visit) {
  for (int64_t first = 0, end = 0; first < axis.output; first = end) {
    const TapRange taps = axis.taps_inside(first);
    const auto has_the_same = [&](TapRange other) { return other.first == taps.first && other.end == taps.end; };
    while (end < axis.output && has_the_same(axis.taps_inside(end))) ++end;
    visit(first, end, taps);
  }
}

// About the share of an axis's taps that lie inside the image.
double share_inside(const WindowAxis& axis) {
  double inside = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t start = axis.position(0, tap);
    const int64_t end = axis.position(axis.output, tap);
    inside += static_cast<double>(std::clamp<int64_t>(end, 0, axis.input) - std::clamp<int64_t>(start, 0, axis.input));
  }
  return inside / (static_cast<double>(axis.taps * axis.stride) * static_cast<double>(axis.output));
}

}  // namespace

bool skips_padded_taps(const KernelTable& kernels, const Filters& filters, const Window& window) {
  // Each rectangle reads its taps' weights again, and each tap costs a pass over the sums.
  constexpr double kMostInside = 0.75;
  constexpr int64_t kLeastChannels = 16;
  if (window.rank() > 2 || filters.groups != 1 || filters.taps > kMostTaps ||
      filters.inputs_per_group < kLeastChannels || std::ranges::max(window.dilation) == 1 ||
      window.output.element_count() == 0 ||
      is_packed_by_columns(kernels, filters.taps * filters.inputs_per_group, filters.outputs_per_group))
    return false;
  return share_inside(window.down()) * share_inside(window.across()) < kMostInside;
}

int64_t dilated_scratch_bytes(const Filters& filters, const Window& window) {
  return Shape{window.output.element_count(), filters.outputs_per_group, sizeof(float)}.element_count();
}

void convolve_dilated(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
                      const ImagePair& images, StoredFloats packed, const Epilogue& epilogue, std::byte* scratch) {
  const WindowAxis down = window.down();
  const WindowAxis across = window.across();
  const int64_t columns = filters.outputs_per_group;
  const int64_t line_stride = across.input * images.input_stride;
  auto* sums = reinterpret_cast<float*>(scratch);
  for (int64_t item = 0; item < images.batch; ++item) {
    for_each_tap_run(down, [&](int64_t top, int64_t bottom, TapRange tap_rows) {
      for_each_tap_run(across, [&](int64_t left, int64_t right, TapRange tap_columns) {
        std::array<int64_t, kMostTaps> segments;
        std::array<int64_t, kMostTaps> taps;
        size_t count = 0;
        for (int64_t row = tap_rows.first; row < tap_rows.end; ++row) {
          for (int64_t column = tap_columns.first; column < tap_columns.end; ++column, ++count) {
            segments[count] =
                down.position(top, row) * line_stride + across.position(left, column) * images.input_stride;
            taps[count] = row * across.taps + column;
          }
        }
        const int64_t width = right - left;
        const std::array<RowLevel, 2> rows = {
            {{bottom - top, down.stride * line_stride}, {width, across.stride * images.input_stride}}};
        multiply(kernels, threads,
                 {.left = images.input + item * down.input * line_stride,
                  .rows = rows,
                  .segments = {segments.data(), count},
                  .segment_depth = count > 0 ? filters.inputs_per_group : 0,
                  .packed_right = packed,
                  .columns = columns,
                  .output = sums,
                  .output_stride = columns,
                  .packed_segments = {taps.data(), count},
                  .packed_segment_count = filters.taps});
        threads.for_ranges(bottom - top, width * columns, [&](int64_t first, int64_t last) {
          for (int64_t line = first; line < last; ++line) {
            const int64_t pixel = (item * down.output + top + line) * across.output + left;
            kernels.finish_rows({sums + line * width * columns, columns}, epilogue_from(epilogue, pixel, 0),
                                {images.output + pixel * images.output_stride, images.output_stride, width, columns});
          }
        });
      });
    });
  }
}

}  // namespace loadstone::kernels
