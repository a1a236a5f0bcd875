// Decodes BMP, JPEG, PNG, binary Netpbm and lossless WebP, with Wuffs.
#pragma once

#include <cstdint>
#include <span>

#include "base/thread_pool.h"
#include "loadstone/tensor.h"

namespace loadstone::kernels {

// Returns uint8[height, width, 4], as RGB and alpha. It has no pixels if the file is damaged or no image. Throws for
// an image of a format or a variant that it lacks, and for one past the limit on pixels.
Tensor decode_image(std::span<const uint8_t> file, const Threads& threads);

}  // namespace loadstone::kernels
