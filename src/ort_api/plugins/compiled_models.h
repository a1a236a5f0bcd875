// The checks on a model with EPContext nodes, and what passes between a program and a plug-in that compiles.
#pragma once

#include "loadstone/model_description.h"
#include "ort_api/plugins/instance.h"

namespace loadstone::ort_api {

// The key in a compiled model's metadata under which a provider says what it compiled for.
std::string compatibility_key_of(std::string_view provider);

// Throws if the model was compiled for another device or release than the plug-in has, or if a node's file lies outside
// the model's folder.
void check_compiled_model(const ModelDescription& model, const PluginInstance& plugin);

// Throws if the group would have to be compiled, and session.disable_model_compile forbids that.
void require_allowed_to_compile(const GraphDescription& group, const Settings& configuration);

// Throws unless the provider can do what the options ask of one that compiles.
void require_context_support(const PluginInstance& plugin, const Options& options);

// For the devices of one provider.
Compatibility compatibility_with(std::span<const ProviderDevice* const> devices, const std::string& info);

}  // namespace loadstone::ort_api
