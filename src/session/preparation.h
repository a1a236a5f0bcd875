#pragma once

#include "optimize/upgrade.h"
#include "runtime/device/provider_list.h"
#include "session/custom_operators.h"
#include "session/custom_providers.h"
#include "session/seeds.h"
#include "session/value_caches.h"

namespace loadstone {

// Checks a graph that has just been read, and brings it to the form that the optimizer takes. The providers that want
// it as written get their partitions on the way. Returns the compiled model, if the options ask for one.
inline std::unique_ptr<CompiledModel> admit_graph(Graph& graph, Registry& registry, const SessionOptions& options,
                                                  ProviderList& providers, CustomProviders custom) {
  adopt_custom_operators(options.custom_operators, graph, registry);
  if (options.transposed_value_caches) transpose_value_caches(graph);
  custom.assign(graph, registry, providers);
  refuse_compiled_nodes(graph);
  if (options.seed) seed_random_nodes(graph, *options.seed);
  check_and_upgrade(graph, registry);
  return custom.take_compiled_model();
}

}  // namespace loadstone
