// CUDA's provider, as the rest of the library sees it.
#pragma once

#include "runtime/provider_registry.h"

namespace loadstone::cuda {

ProviderDefinition provider_definition();

// Throws ErrorCode::ProviderFail with the reason.
std::shared_ptr<const Device> open_device(int64_t ordinal);

CudaSurvey survey();

}  // namespace loadstone::cuda
