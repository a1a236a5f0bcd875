// Convolution of stride 1 by Winograd's method, with a quarter to a half of the multiplications.
//
// It reads the ordinary packed filters and transforms them in each run. So weights are held once, at their own size,
// and the real shapes decide whether the method pays.
#pragma once

#include "kernels/winograd_plan.h"

namespace loadstone::kernels {

void convolve_by_winograd(const KernelTable& kernels, const Threads& threads, const WinogradPlan& plan,
                          const ImagePair& images, const float* packed, const AfterSteps& after, float* scratch);

}  // namespace loadstone::kernels
