#pragma once

#include "ort_api/plugins/instance.h"
#include "ort_api/plugins/schemas.h"

namespace loadstone::ort_api {

// If the provider prefers images with their channels last, gives it the kernels that it has for those, as ONNX Runtime
// does. The layout is carried through the nodes between them, and Transposes stand where it cannot be. `values`
// receives the new ones.
void use_channels_last(GraphDescription& partition, const PluginInstance& plugin, Schemas& schemas,
                       std::deque<ValueDescription>& values);

}  // namespace loadstone::ort_api
