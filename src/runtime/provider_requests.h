#pragma once

#include <memory>
#include <vector>

#include "loadstone/options.h"
#include "runtime/provider.h"

namespace loadstone {

inline constexpr std::string_view kCpuProviderName = "CPUExecutionProvider";

// The providers that come before the CPU. Warns once about those that were asked for and are not available, or
// throws under LOADSTONE_STRICT_PROVIDER.
std::vector<std::shared_ptr<const Provider>> accelerators_for(const SessionOptions& options);

}  // namespace loadstone
