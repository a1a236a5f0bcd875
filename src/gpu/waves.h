#pragma once

#include "gpu/device.h"

namespace loadstone::gpu {

// Cuts the launches into waves, within which none uses memory that another writes. Those may run side by side, which
// fills a large GPU with small nodes. Gives for each launch whether it starts a wave.
std::vector<bool> find_wave_starts(std::span<const Launch> launches, FunctionRef<Span(const Memory&)> locate);

}  // namespace loadstone::gpu
