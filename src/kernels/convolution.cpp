#include "kernels/convolution.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/dilated_convolution.h"
#include "kernels/dispatch.h"
#include "kernels/lanewise_convolution.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "kernels/window_rows.h"
#include "kernels/winograd.h"

namespace loadstone::kernels {
namespace {

int64_t packed_group_size(const KernelTable& kernels, const Filters& filters) {
  return packed_size(kernels, filters.inputs_per_group * filters.taps, filters.outputs_per_group);
}

int64_t padded_bytes(const Filters& filters, const Window& window, int64_t batch) {
  Shape padded = padded_extent(window);
  padded.append(Shape{batch, filters.groups, filters.inputs_per_group, sizeof(float)});
  return padded.element_count();
}

// The tables that describe the windows, and then the padded image.
int64_t product_scratch_bytes(const Filters& filters, const Window& window, int64_t batch) {
  return checked_add(window_table_bytes(window),
                     padded_extent(window) != window.input ? padded_bytes(filters, window, batch) : 0);
}

// The outputs from `first` up to `end` on the first axis, with just the input that they read.
Window band_of(Window window, int64_t first, int64_t end) {
  const WindowAxis down = window.axis(0);
  const int64_t low = down.position(first, 0);
  const int64_t high = down.position(end - 1, down.taps - 1) + 1;
  window.output[0] = end - first;
  window.input[0] = std::clamp<int64_t>(high, 0, down.input) - std::clamp<int64_t>(low, 0, down.input);
  window.pad_before[0] = std::clamp<int64_t>(-low, 0, high - low);
  window.pad_after[0] = high - low - window.pad_before[0] - window.input[0];
  return window;
}

// A large image is padded in bands, each by the thread that then multiplies it, so that the copy stays in cache.
struct Bands {
  int64_t count = 0;  // In each image, or 0 to pad them whole.
  int64_t scratch_bytes = 0;

  Bands(const Filters& filters, const Window& window, int64_t batch, int thread_count) {
    if (padded_extent(window) == window.input || window.taps[0] == 0) return;
    // A band takes about a quarter of the second-level cache, but has the rows to pay for reading the filters. A
    // group's are few, and threads that took a group each would all read the whole image.
    const bool is_grouped = filters.groups > 1;
    const int64_t for_threads = ceil_div<int64_t>(thread_count, std::max<int64_t>(batch, 1));
    const int64_t fitting = padded_bytes(filters, window, 1) / (processor().level2_bytes / 4);
    const int64_t wanted =
        std::min({is_grouped ? round_up(fitting + 1, for_threads) : fitting,
                  window.output.element_count() / (is_grouped ? kFewestBlockRows : kMostBlockRows), window.output[0]});
    // With fewer, the last band would keep the other threads waiting.
    constexpr int64_t kBandsPerThread = 4;
    if (wanted == 0 || (wanted < kBandsPerThread * for_threads && !(is_grouped && wanted % for_threads == 0))) return;
    count = wanted;
    const Window tallest = band_of(window, 0, ceil_div(window.output[0], count));
    scratch_bytes =
        round_up<int64_t>(checked_add(window_table_bytes(window), padded_bytes(filters, tallest, 1)), kAlignment);
  }
};

// `copies` is the same for all bands of an image, since the copy's layout can change the order of the sums.
void multiply_windows(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
                      bool copies, const ImagePair& images, StoredFloats packed, const Epilogue& epilogue,
                      std::byte* scratch) {
  const float* input = images.input;
  int64_t pixel_stride = images.input_stride;
  if (copies) {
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
    product.epilogue = epilogue_from(epilogue, 0, group * filters.outputs_per_group);
    multiply(kernels, group_threads, product);
  };
  const int64_t group_cost = images.batch * window.output.element_count() * packed_group_size(kernels, filters);
  share_products(threads, filters.groups, group_cost, multiply_group);
}

std::optional<WinogradPlan> paying_plan(const KernelTable& kernels, const Filters& filters, const Window& window,
                                        int64_t batch) {
  const std::optional<WinogradPlan> plan = WinogradPlan::of(kernels, filters, window, batch);
  return plan && plan->pays(kernels) ? plan : std::nullopt;
}

}  // namespace

bool can_stay_narrow(const KernelTable& kernels, const Filters& filters) {
  return !filters.is_lanewise() &&
         !is_packed_by_columns(kernels, filters.inputs_per_group * filters.taps, filters.outputs_per_group);
}

int64_t packed_filters_size(const KernelTable& kernels, const Filters& filters, FloatFormat format) {
  if (filters.is_lanewise())
    return round_up<int64_t>(filters.outputs() * filters.inputs_per_group * filters.taps, kAlignment / sizeof(float));
  return checked_add(float32_room(checked_multiply(filters.groups, packed_group_size(kernels, filters)), format),
                     FilterFacts::size(kernels, filters));
}

void pack_filters(const KernelTable& kernels, const Threads& threads, const Filters& filters, const void* weights,
                  float* packed, FloatFormat format) {
  const int64_t depth = filters.inputs_per_group * filters.taps;
  if (filters.is_lanewise())
    return kernels.transpose(weights, depth, filters.outputs(), depth, packed, filters.outputs());
  // Empty filters may have any number of groups.
  if (depth == 0 || filters.outputs_per_group == 0) return;
  const int64_t group_bytes = filters.outputs_per_group * depth * bytes_per_float(format);
  for (int64_t group = 0; group < filters.groups; ++group) {
    pack(kernels, threads,
         {.data = static_cast<const std::byte*>(weights) + group * group_bytes,
          .depth = depth,
          .columns = filters.outputs_per_group,
          .stride = depth,
          .transposed = true,
          .taps = filters.taps,
          .format = format},
         reinterpret_cast<std::byte*>(packed) + group * packed_group_size(kernels, filters) * bytes_per_float(format));
  }
  FilterFacts::write(kernels, threads, filters, packed, format);
}

float packed_weight(const KernelTable& kernels, const Filters& filters, const float* packed, int64_t output,
                    int64_t tap, int64_t input) {
  if (filters.is_lanewise()) return packed[(input * filters.taps + tap) * filters.outputs() + output];
  return packed[output / filters.outputs_per_group * packed_group_size(kernels, filters) +
                packed_offset(kernels, filters.taps * filters.inputs_per_group, filters.outputs_per_group,
                              tap * filters.inputs_per_group + input, output % filters.outputs_per_group)];
}

int64_t convolution_scratch_bytes(const KernelTable& kernels, const Filters& filters, const Window& window,
                                  int64_t batch, int thread_count) {
  if (filters.is_lanewise()) return lanewise_scratch_bytes(filters, window, batch);
  if (skips_padded_taps(kernels, filters, window)) return dilated_scratch_bytes(filters, window);
  const std::optional<WinogradPlan> plan = paying_plan(kernels, filters, window, batch);
  const Bands bands(filters, window, batch, thread_count);
  return std::max(plan ? plan->scratch_bytes(kernels, thread_count) : 0,
                  bands.count > 0 ? checked_multiply(thread_count, bands.scratch_bytes)
                                  : product_scratch_bytes(filters, window, batch));
}

bool can_overwrite_residual(const KernelTable& kernels, const Filters& filters, const Window& window, int64_t batch,
                            StoredFloats packed) {
  if (filters.is_lanewise() || skips_padded_taps(kernels, filters, window) ||
      writes_outputs_once(kernels, filters.taps * filters.inputs_per_group, packed.format()))
    return true;
  return packed.floats() != nullptr && paying_plan(kernels, filters, window, batch) &&
         FilterFacts(kernels, filters, packed).suit_winograd();
}

void convolve(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
              const ImagePair& images, StoredFloats packed, const Epilogue& epilogue, std::byte* scratch) {
  if (filters.is_lanewise())
    return convolve_lanewise(kernels, threads, filters, window, images, packed.floats(), epilogue,
                             reinterpret_cast<float*>(scratch));
  if (skips_padded_taps(kernels, filters, window))
    return convolve_dilated(kernels, threads, filters, window, images, packed, epilogue, scratch);
  if (const auto plan = paying_plan(kernels, filters, window, images.batch)) {
    if (const FilterFacts facts(kernels, filters, packed); facts.suit_winograd()) {
      return convolve_by_winograd(kernels, threads, *plan, images, packed, facts, epilogue,
                                  reinterpret_cast<float*>(scratch));
    }
  }
  const Bands bands(filters, window, images.batch, threads.count());
  if (bands.count == 0)
    return multiply_windows(kernels, threads, filters, window, padded_extent(window) != window.input, images, packed,
                            epilogue, scratch);

  const WindowAxis down = window.axis(0);
  threads.for_each(images.batch * bands.count, [&](int64_t task, int thread) {
    const int64_t item = task / bands.count;
    const int64_t first = down.output * (task % bands.count) / bands.count;
    const Window band = band_of(window, first, down.output * (task % bands.count + 1) / bands.count);
    const int64_t input_line = item * down.input + std::clamp<int64_t>(down.position(first, 0), 0, down.input);
    const int64_t pixel = (item * down.output + first) * window.output.product(1, window.rank());
    multiply_windows(kernels, threads.alone(), filters, band, true,
                     {1, images.input + input_line * window.input.product(1, window.rank()) * images.input_stride,
                      images.input_stride, images.output + pixel * images.output_stride, images.output_stride},
                     packed, epilogue_from(epilogue, pixel, 0), scratch + thread * bands.scratch_bytes);
  });
}

}  // namespace loadstone::kernels
