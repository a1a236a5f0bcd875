// Which plug-ins a session uses: those whose devices or names its options ask for, or those that a policy chooses.
#pragma once

#include "ort_api/options.h"
#include "ort_api/plugins/instance.h"
#include "ort_api/sessions.h"

namespace loadstone::ort_api {

// NPUs, GPUs and then CPUs. Within each, discrete ones come first, then those whose maker's provider it is, and our CPU
// last.
std::vector<const ProviderDevice*> in_order_of_preference(std::span<const ProviderDevice* const> devices);

// Asks for the provider of these devices, which must all have the same.
void request_devices(Options& options, std::vector<DeviceHandle> devices, const Settings& settings);

// Whether the options may come to a plug-in, or to a policy's choice. If not, the next has nothing to do.
bool may_select_devices(const Options& options, const PluginRegistry& registry);

// Follows the policy, if the options name no provider, and turns each name that a plug-in serves into its devices.
// The custom operators of plug-ins that work on the host are added.
Options with_devices(Options options, PluginRegistry& registry, const ModelSource& model);

// Has the engine create a provider for each plug-in among the options' devices, and adds that to `created`.
// The arguments must outlive the engine's options.
void add_plugin_providers(const Options& options, const Logger& logger, SessionOptions& engine,
                          std::vector<std::shared_ptr<PluginInstance>>& created);

}  // namespace loadstone::ort_api
