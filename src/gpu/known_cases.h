// Small nodes whose results the CPU can give. A device must give the same before a shader is first used on it, since
// most drivers and GPUs have never been tried.
#pragma once

#include "gpu/device.h"
#include "ops/registry.h"

namespace loadstone::gpu {

// Runs a graph on the device, with inputs and outputs on the host.
using GraphRunner = FunctionRef<std::vector<Value>(Graph&, const Registry&, std::vector<Value> inputs)>;

// What is wrong with one of the shaders, which are between bars. Empty if all pass. A device runs each case once.
std::string first_fault(std::string_view shaders, const Gpu& gpu, GraphRunner run);

}  // namespace loadstone::gpu
