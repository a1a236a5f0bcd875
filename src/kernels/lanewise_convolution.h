// Convolution with narrow groups, as a sum of depthwise ones: one for each input channel of a group, and in a volume
// for each tap of the first axis.
#pragma once

#include "kernels/convolution.h"

namespace loadstone::kernels {

int64_t lanewise_scratch_bytes(const Filters& filters, const Window& window, int64_t batch);

// `weights` is [inputs per group][taps][outputs]. The residual may be the output's own memory.
void convolve_lanewise(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
                       const ImagePair& images, const float* weights, const Epilogue& epilogue, float* scratch);

}  // namespace loadstone::kernels
