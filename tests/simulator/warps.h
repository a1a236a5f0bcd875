#pragma once

#include <array>

#include "simulator/host/kernel_interface.h"

namespace simulator {

inline constexpr unsigned kWarpSize = 32;
using Warp = std::array<WarpOperands*, kWarpSize>;

// Returns false for an address that is not aligned.
bool execute(WarpInstruction instruction, const Warp& warp);

}  // namespace simulator
