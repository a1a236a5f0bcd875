#pragma once

#include "simulator/host/kernel_interface.h"

namespace simulator {

// Runs each block in turn. Within one, each warp runs until it ends or comes to a barrier. All go forwards and
// backwards by turns, so that code which relies on an order fails. Returns false if the threads of a block do not all
// come to the same barrier, or those of a warp to the same instruction.
bool run_blocks(const SimulatedKernel& kernel, const SimulatedConstants& constants, const void* parameters,
                const void* buffers, unsigned blocks, unsigned threads);

}  // namespace simulator
