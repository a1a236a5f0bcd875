// Convolution of channels-last images with any number of spatial axes.
//
// It is a matrix product whose rows are the windows, read from the image itself: there is no column buffer.
// Padding is the one case that copies the image. Narrow groups have their own loop, and Winograd's method takes
// over where it pays and the weights suit it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/image_windows.h"
#include "kernels/stored_floats.h"

namespace loadstone::kernels {

struct Filters {
  int64_t groups;
  int64_t inputs_per_group;
  int64_t outputs_per_group;
  int64_t taps;
  int64_t spatial_rank;

  int64_t outputs() const { return groups * outputs_per_group; }

  // Whether a group has too few channels for a product, so that each lane of a vector takes an output channel.
  bool is_lanewise() const {
    if (spatial_rank > 3 || inputs_per_group < 1 || outputs_per_group < 1) return false;
    // Each tap of a volume's first axis is a term of a float32 sum.
    if (spatial_rank == 3 && taps > kMostTermsPerSum) return false;
    if (inputs_per_group == 1) return outputs_per_group == 1 || (groups > 1 && outputs_per_group < 16);
    return groups >= 4 && inputs_per_group <= 4 && outputs_per_group <= 4;
  }
};

// Whether 16-bit filters can be packed as they are. The others, lanewise or very few, are small.
bool can_stay_narrow(const KernelTable& kernels, const Filters& filters);

// In float32s whatever the format, and whole cache lines.
int64_t packed_filters_size(const KernelTable& kernels, const Filters& filters,
                            FloatFormat format = FloatFormat::Float32);

// `weights` is ONNX's [outputs][inputs per group][taps], and may be unaligned.
void pack_filters(const KernelTable& kernels, const Threads& threads, const Filters& filters, const void* weights,
                  float* packed, FloatFormat format = FloatFormat::Float32);

// The weight of one output channel, for a tap and an input channel of its group.
float packed_weight(const KernelTable& kernels, const Filters& filters, const float* packed, int64_t output,
                    int64_t tap, int64_t input);

// Enough for any weights.
int64_t convolution_scratch_bytes(const KernelTable& kernels, const Filters& filters, const Window& window,
                                  int64_t batch, int thread_count);

// Whether the residual may be the output's own memory, and still be added last. `packed` may be null if it is unknown.
bool can_overwrite_residual(const KernelTable& kernels, const Filters& filters, const Window& window, int64_t batch,
                            StoredFloats packed);

void convolve(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
              const ImagePair& images, StoredFloats packed, const Epilogue& epilogue, std::byte* scratch);

}  // namespace loadstone::kernels
