// Vulkan's provider, as the rest of the library sees it.
#pragma once

#include "runtime/provider_registry.h"

namespace loadstone::vulkan {

ProviderDefinition provider_definition();

GpuSurvey survey();

}  // namespace loadstone::vulkan
