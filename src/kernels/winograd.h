// Convolution of stride 1 by Winograd's method, with a quarter to a half of the multiplications.
//
// It reads the ordinary packed filters and transforms them in each run. So weights are held once, at their own size,
// and the real shapes decide whether the method pays. An output that it may have got wrong is computed again as a
// plain sum: see winograd_accuracy.h.
#pragma once

#include "kernels/winograd_accuracy.h"

namespace loadstone::kernels {

void convolve_by_winograd(const KernelTable& kernels, const Threads& threads, const WinogradPlan& plan,
                          const ImagePair& images, StoredFloats packed, const FilterFacts& facts,
                          const Epilogue& epilogue, float* scratch);

}  // namespace loadstone::kernels
