#pragma once

#include "loadstone/custom_provider.h"
#include "ort_api/plugins/instance.h"

namespace loadstone::ort_api {

// The plug-in's provider as one of the engine's. With `keeps_compiled`, its claims have the nodes for a compiled model.
std::shared_ptr<CustomProvider> make_custom_provider(std::shared_ptr<PluginInstance> plugin, bool keeps_compiled);

}  // namespace loadstone::ort_api
