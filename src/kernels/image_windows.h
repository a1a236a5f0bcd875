// The geometry of a window sliding over a channels-last image, and the walk that the direct kernels share.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/kernel_table.h"
#include "loadstone/shape.h"

namespace loadstone::kernels {

struct TapRange {
  int64_t first;
  int64_t end;

  int64_t count() const { return end - first; }
};

struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  // Where a tap of an output's window falls on the input. May be outside it.
  int64_t position(int64_t output_index, int64_t tap) const {
    return output_index * stride + tap * dilation - pad_before;
  }

  // The taps of an output's window that fall from `low` up to `high`.
  TapRange taps_between(int64_t output_index, int64_t low, int64_t high) const;
  TapRange taps_inside(int64_t output_index) const { return taps_between(output_index, 0, input); }
  TapRange taps_inside_padding(int64_t output_index) const {
    return taps_between(output_index, -pad_before, input + pad_after);
  }
};

// Each member has one entry per spatial axis.
struct Window {
  Shape input, output, taps, stride, dilation, pad_before, pad_after;

  int64_t rank() const { return input.rank(); }
  WindowAxis axis(int64_t i) const {
    return {input[i], output[i], taps[i], stride[i], dilation[i], pad_before[i], pad_after[i]};
  }
  // For one or two axes. A window of one axis is one row high.
  WindowAxis down() const { return rank() == 2 ? axis(0) : WindowAxis{}; }
  WindowAxis across() const { return axis(rank() - 1); }
};

// A batch of images with the channels of each pixel together. The strides are from one pixel to the next.
struct ImagePair {
  int64_t batch;
  const float* input;
  int64_t input_stride;
  float* output;
  int64_t output_stride;
};

// `weights` is [taps][channels]. These three take windows of one or two axes.
void convolve_depthwise(const KernelTable& kernels, const Threads& threads, const Window& window,
                        const ImagePair& images, int64_t channels, const float* weights, const Epilogue& epilogue);
void pool_maximum(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                  int64_t channels);
void pool_sum(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
              int64_t channels);
void pool_average(const KernelTable& kernels, const Threads& threads, const Window& window, const ImagePair& images,
                  int64_t channels, bool count_padding);

}  // namespace loadstone::kernels
