// Convolution whose taps are so far apart that most lie in the padding. The output is cut into rectangles whose windows
// have the same taps inside the image, and each is a product with only those.
#pragma once

#include "kernels/convolution.h"

namespace loadstone::kernels {

bool skips_padded_taps(const KernelTable& kernels, const Filters& filters, const Window& window);

int64_t dilated_scratch_bytes(const Filters& filters, const Window& window);

// The residual may be the output's own memory.
void convolve_dilated(const KernelTable& kernels, const Threads& threads, const Filters& filters, const Window& window,
                      const ImagePair& images, StoredFloats packed, const Epilogue& epilogue, std::byte* scratch);

}  // namespace loadstone::kernels
