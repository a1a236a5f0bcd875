// Runs known cases on a device, each once.
#pragma once

#include "gpu/device.h"
#include "ops/registry.h"

namespace loadstone::gpu {

// Runs a graph on the device by these paths, with inputs and outputs on the host.
using GraphRunner = std::function<std::vector<Value>(Graph&, const Registry&, Paths, std::vector<Value> inputs)>;

// For the case of a plain shader. If it fails on the device's basic paths, it is tried without them.
Verdict try_shader(std::string_view name, const Gpu& gpu, const GraphRunner& run);

// For kHalfUnpacking, or a path on matrix units.
Verdict try_path(Path path, const Gpu& gpu, const GraphRunner& run);

}  // namespace loadstone::gpu
