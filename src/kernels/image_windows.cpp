#include "kernels/image_windows.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {
namespace {

struct RunPlace {
  int64_t first_pixel;  // In the whole batch.
  int64_t row;
  int64_t column;
  TapRange tap_rows;
  TapRange tap_columns;
};

// Cuts each output row into the run whose windows lie wholly between the image's sides, and single pixels.
void for_each_run(const Threads& threads, const Window& window, const ImagePair& images, int64_t channels,
                  FunctionRef<void(const WindowRun&, const RunPlace&)> body) {
  const WindowAxis down = window.down();
  const WindowAxis across = window.across();
  const int64_t last_start = across.input + across.pad_before - (across.taps - 1) * across.dilation - 1;
  const int64_t inner_first = ceil_div(across.pad_before, across.stride);
  const int64_t inner_end = last_start < 0 ? 0 : std::min(last_start / across.stride + 1, across.output);

  const int64_t pixels = images.batch * down.output * across.output;
  threads.for_ranges(pixels, channels * down.taps * across.taps / 2 + 1, [&](int64_t first, int64_t last) {
    for (int64_t pixel = first; pixel < last;) {
      const int64_t line = pixel / across.output;
      const int64_t column = pixel - line * across.output;
      const int64_t row = line % down.output;
      const bool inner = column >= inner_first && column < inner_end;
      const RunPlace place = {pixel, row, column, down.taps_inside(row), across.taps_inside(column)};
      const bool has_taps = place.tap_rows.count() > 0 && place.tap_columns.count() > 0;
      const int64_t input_line = line / down.output * down.input + down.position(row, place.tap_rows.first);
      const int64_t first_tap = input_line * across.input + across.position(column, place.tap_columns.first);
      const WindowRun run = {
          .input = images.input + (has_taps ? first_tap * images.input_stride : 0),
          .tap_rows = place.tap_rows.count(),
          .tap_columns = place.tap_columns.count(),
          .tap_row_step = down.dilation * across.input * images.input_stride,
          .tap_column_step = across.dilation * images.input_stride,
          .pixels = inner ? std::min(inner_end - column, last - pixel) : 1,
          .pixel_step = across.stride * images.input_stride,
          .channels = channels,
          .output = images.output + pixel * images.output_stride,
          .output_stride = images.output_stride,
      };
      body(run, place);
      pixel += run.pixels;
    }
  });
}

bool has_line_kernel(const Window& window) {
  const WindowAxis across = window.across();
  // A larger dilation would leave each line only a few pixels.
  if (across.dilation > 1 && across.dilation > across.output / 8) return false;
  return (across.taps == 3 || across.taps == 5 || across.taps == 7) &&
         across.stride <= (across.dilation == 1 ? 2 : 1) && window.taps.element_count() <= kMostTermsPerSum;
}

// A float sum may overflow where the mean does not, so the results that are not finite are taken again in float64.
void average_overflows_again(const WindowRun& run, float divisor) {
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      float& mean = run.output[pixel * run.output_stride + channel];
      if (std::isfinite(mean)) continue;
      const float* window = run.input + pixel * run.pixel_step + channel;
      double sum = 0;
      for (int64_t row = 0; row < run.tap_rows; ++row) {
        for (int64_t column = 0; column < run.tap_columns; ++column)
          sum += window[row * run.tap_row_step + column * run.tap_column_step];
      }
      mean = static_cast<float>(sum / divisor);
    }
  }
}

void convolve_lines(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                    int64_t channels, const float* weights, const Epilogue& epilogue) {
  // Long rows are cut, so that a signal of one row can be shared too.
  constexpr int64_t kPixelsPerPart = 256;
  const WindowAxis down = window.down();
  const WindowAxis across = window.across();
  const int64_t parts = ceil_div(across.output, kPixelsPerPart);
  const int64_t row_stride = across.input * images.input_stride;
  const bool is_beyond_cache =
      images.batch * down.input * row_stride * int64_t{sizeof(float)} > processor().level2_bytes;
  const int64_t cost = std::min(across.output, kPixelsPerPart) * channels * down.taps * across.taps / 3 + 1;
  threads.for_ranges(images.batch * down.output * parts, cost, [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t line = task / parts;
      const int64_t column = task % parts * kPixelsPerPart;
      const int64_t pixel = line * across.output + column;
      const TapRange taps = down.taps_inside(line % down.output);
      const int64_t input_line = line / down.output * down.input + down.position(line % down.output, taps.first);
      const int64_t count = std::min(kPixelsPerPart, across.output - column);
      // Pixels that are a dilation apart are a line without one.
      for (int64_t phase = 0, gap = across.dilation; phase < std::min(gap, count); ++phase) {
        const int64_t start = across.position(column + phase, 0);
        const int64_t skipped = (start % gap + gap) % gap;
        const bool has_taps = taps.count() > 0 && skipped < across.input;
        Epilogue steps = epilogue_from(epilogue, pixel + phase, 0);
        steps.residual_stride *= gap;
        kernels.depthwise_line(
            {.input = images.input + (has_taps ? input_line * row_stride + skipped * images.input_stride : 0),
             .tap_rows = has_taps ? taps.count() : 0,
             .tap_row_step = down.dilation * row_stride,
             .input_pixels = has_taps ? ceil_div(across.input - skipped, gap) : 0,
             .input_stride = gap * images.input_stride,
             .weights = weights + taps.first * across.taps * channels,
             .taps = across.taps,
             .stride = across.stride,
             .first_column = (start - skipped) / gap,
             .prefetches = is_beyond_cache,
             .output = {images.output + (pixel + phase) * images.output_stride, gap * images.output_stride,
                        ceil_div(count - phase, gap), channels}},
            steps);
      }
    }
  });
}

}  // namespace

TapRange WindowAxis::taps_between(int64_t output_index, int64_t low, int64_t high) const {
  const int64_t start = position(output_index, 0);
  const auto first_tap_from = [&](int64_t limit) {
    if (limit <= start) return int64_t{0};
    return std::min(dilation == 1 ? limit - start : ceil_div(limit - start, dilation), taps);
  };
  return {first_tap_from(low), first_tap_from(high)};
}

void convolve_depthwise(const KernelTable& kernels, const Threads& threads, const Window& window,
                        const ImagePair& images, int64_t channels, const float* weights, const Epilogue& epilogue) {
  if (has_line_kernel(window)) return convolve_lines(kernels, threads, window, images, channels, weights, epilogue);
  const int64_t weight_row_step = window.taps.back() * channels;
  for_each_run(threads, window, images, channels, [&](const WindowRun& run, const RunPlace& place) {
    kernels.depthwise(run, weights + place.tap_rows.first * weight_row_step + place.tap_columns.first * channels,
                      weight_row_step, epilogue_from(epilogue, place.first_pixel, 0));
  });
}

void pool_maximum(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                  int64_t channels) {
  for_each_run(threads, window, images, channels,
               [&](const WindowRun& run, const RunPlace&) { kernels.max_pool(run); });
}

void pool_sum(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
              int64_t channels) {
  for_each_run(threads, window, images, channels,
               [&](const WindowRun& run, const RunPlace&) { kernels.sum_pool(run, 1); });
}

void pool_average(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                  int64_t channels, bool count_padding) {
  const WindowAxis down = window.down();
  const WindowAxis across = window.across();
  for_each_run(threads, window, images, channels, [&](const WindowRun& run, const RunPlace& place) {
    const int64_t count =
        count_padding ? down.taps_inside_padding(place.row).count() * across.taps_inside_padding(place.column).count()
                      : run.tap_rows * run.tap_columns;
    const auto divisor = static_cast<float>(std::max<int64_t>(count, 1));
    kernels.sum_pool(run, divisor);
    if (!kernels.are_finite({run.output, run.output_stride}, run.pixels, channels))
      average_overflows_again(run, divisor);
  });
}

}  // namespace loadstone::kernels
