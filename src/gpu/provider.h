#pragma once

#include "gpu/device.h"
#include "runtime/provider_registry.h"

namespace loadstone::gpu {

// A provider for one session, which runs the kernels of this folder on the device. Throws
// ErrorCode::ProviderFail if the device cannot run the simplest known case.
std::shared_ptr<const Provider> make_provider(std::string name, std::shared_ptr<const Gpu> gpu,
                                              const ProviderRequest& request);

// Those of model files that have a kernel.
std::vector<std::string> operator_names();

}  // namespace loadstone::gpu
