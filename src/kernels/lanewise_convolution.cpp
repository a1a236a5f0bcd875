#include "kernels/lanewise_convolution.h"

#include <algorithm>

#include "kernels/matrix_product.h"

namespace loadstone::kernels {
namespace {

bool needs_spreading(const Filters& filters) { return filters.inputs_per_group > 1 || filters.outputs_per_group > 1; }

// Writes one input channel of each group under each of the group's output channels.
void spread_channel(const Threads& threads, const Filters filters, const float* image, int64_t stride, int64_t pixels,
                    float* spread) {
  threads.for_ranges(pixels, filters.outputs(), [=](int64_t first, int64_t last) {
    const auto repeat = [=](auto times) {
      float* to = spread + first * filters.outputs();
      for (const float* from = image + first * stride; to != spread + last * filters.outputs(); from += stride) {
        for (int64_t group = 0; group < filters.groups; ++group, to += times)
          std::fill_n(to, int64_t{times}, float{from[group * filters.inputs_per_group]});
      }
    };
    // A constant makes each group one store.
    switch (filters.outputs_per_group) {
      case 1: return repeat(std::integral_constant<int64_t, 1>());
      case 2: return repeat(std::integral_constant<int64_t, 2>());
      case 4: return repeat(std::integral_constant<int64_t, 4>());
      default: return repeat(filters.outputs_per_group);
    }
  });
}

// The first of several passes takes the bias and the residual, and each later one adds to the output.
Epilogue epilogue_of_pass(Epilogue whole, const ImagePair& images, bool is_first, bool is_last) {
  if (!is_last) whole.activation = {};
  return is_first ? whole : Epilogue{nullptr, images.output, images.output_stride, whole.activation};
}

void convolve_volumes(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                      int64_t channels, const float* weights, const Epilogue& epilogue) {
  const auto inner = [](const Shape& values) { return values.slice(1, 3); };
  const Window plane = {inner(window.input),    inner(window.output),     inner(window.taps),     inner(window.stride),
                        inner(window.dilation), inner(window.pad_before), inner(window.pad_after)};
  Window padding = plane;
  padding.input[0] = 0;
  const WindowAxis depth = window.axis(0);
  const int64_t pixels = plane.output.element_count();
  const auto convolve_plane = [&](int64_t index, const Threads& own, int) {
    ImagePair pair = {1, images.input, images.input_stride, images.output + index * pixels * images.output_stride,
                      images.output_stride};
    const Epilogue steps = epilogue_from(epilogue, index * pixels, 0);
    const TapRange taps = depth.taps_inside(index % depth.output);
    if (taps.count() == 0) convolve_depthwise(kernels, own, padding, pair, channels, weights, steps);
    for (int64_t tap = taps.first; tap < taps.end; ++tap) {
      const int64_t source = index / depth.output * depth.input + depth.position(index % depth.output, tap);
      pair.input = images.input + source * plane.input.element_count() * images.input_stride;
      convolve_depthwise(kernels, own, plane, pair, channels, weights + tap * plane.taps.element_count() * channels,
                         epilogue_of_pass(steps, pair, tap == taps.first, tap + 1 == taps.end));
    }
  };
  share_products(threads, images.batch * depth.output, pixels * channels * window.taps.element_count(), convolve_plane);
}

}  // namespace

int64_t lanewise_scratch_bytes(const Filters& filters, const Window& window, int64_t batch) {
  if (!needs_spreading(filters)) return 0;
  Shape spread = window.input;
  spread.append(Shape{batch, filters.outputs(), sizeof(float)});
  return spread.element_count();
}

void convolve_lanewise(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
                       const ImagePair& images, const float* weights, const Epilogue& epilogue, float* scratch) {
  const int64_t channels = filters.outputs();
  for (int64_t input = 0; input < filters.inputs_per_group; ++input) {
    ImagePair pair = images;
    if (needs_spreading(filters)) {
      spread_channel(threads, filters, images.input + input, images.input_stride,
                     images.batch * window.input.element_count(), scratch);
      pair.input = scratch;
      pair.input_stride = channels;
    }
    (window.rank() == 3 ? convolve_volumes : convolve_depthwise)(
        kernels, threads, window, pair, channels, weights + input * filters.taps * channels,
        epilogue_of_pass(epilogue, pair, input == 0, input + 1 == filters.inputs_per_group));
  }
}

}  // namespace loadstone::kernels
