#include "session/custom_providers.h"

#include "optimize/portable.h"
#include "optimize/repeated_nodes.h"
#include "optimize/upgrade.h"
#include "session/compiled_model.h"

namespace loadstone {

CustomProviders::CustomProviders(std::span<const Candidate> candidates, const SessionOptions& options,
                                 const ModelMetadata& metadata, std::filesystem::path path)
    : options_(options), metadata_(metadata), path_(std::move(path)) {
  for (size_t i = 0; i < candidates.size(); ++i) {
    // It is this session's own, and changes only while that loads.
    const auto* adapter = dynamic_cast<const CustomProviderAdapter*>(candidates[i].provider.get());
    if (adapter != nullptr) adapters_.emplace_back(i, const_cast<CustomProviderAdapter*>(adapter));
  }
}

void CustomProviders::assign(Graph& graph, const Registry& registry, ProviderList& providers) {
  if (adapters_.empty() && !options_.on_compiled) return providers.assign_as_written(graph);
  if (options_.on_compiled && options_.transposed_value_caches)
    fail(ErrorCode::NotImplemented, "a compiled model would not follow session.gqa_value_layout. Unset that.");
  optimize(graph, registry);
  providers.assign_as_written(graph,
                              [&](Graph& hinted, ProviderList::EarlierTaker taker) { group_nodes(hinted, taker); });
  for (const auto& [number, adapter] : adapters_) adapter->finish_loading();
  model_.reset();
}

void CustomProviders::optimize(Graph& graph, const Registry& registry) const {
  const auto takes_fused = [](const auto& entry) { return entry.second->custom().takes_fused_nodes(); };
  const OptimizationLevel most =
      std::ranges::all_of(adapters_, takes_fused) ? OptimizationLevel::All : OptimizationLevel::Basic;
  const SessionOptions options = {.optimization = std::min(options_.optimization, most),
                                  .disabled_passes = options_.disabled_passes};
  try {
    optimize_portably(graph, registry, options, [&](Graph& twin) { check_and_upgrade(twin, registry); });
    if (!adapters_.empty() && options.optimization != OptimizationLevel::None) merge_repeated_nodes(graph, registry);
  } catch (const Error& error) {
    // A provider may take the node at fault. If none does, the real upgrade reports it.
    if (error.code() == ErrorCode::Fail) throw;
  }
  if (!adapters_.empty()) separate_dequantizers(graph);
}

void CustomProviders::group_nodes(Graph& graph, ProviderList::EarlierTaker earlier_taker) {
  const DescribedModel& model = model_.emplace(graph, metadata_, path_);
  std::vector<const ProviderClaims*> claims;
  for (const auto& [number, adapter] : adapters_) {
    for (const DescribedModel::Origin& origin : model.nodes()) {
      if (origin.description->provider.empty()) origin.description->provider = earlier_taker(number, *origin.node);
    }
    claims.push_back(&adapter->collect_claims(model));
  }
  std::vector<bool> is_enclosed(model.nodes().size());
  const auto enclose = [&](const NodeDescription& node, const auto& again) -> void {
    for (const GraphDescription& subgraph : node.subgraphs) {
      for (const NodeDescription& inner : subgraph.nodes) is_enclosed[inner.id] = true, again(inner, again);
    }
  };
  for (const ProviderClaims* taken : claims) {
    for (const NodeGroup& group : taken->groups) {
      for (const size_t id : group.nodes) enclose(*model.nodes()[id].description, enclose);
    }
  }
  if (options_.on_compiled)
    compiled_ = make_compiled_model(graph, model, claims, is_enclosed, options_.overrides.external_folder);
  for (const auto& [number, adapter] : adapters_) adapter->collapse_groups(model, is_enclosed);
}

void refuse_compiled_nodes(const Graph& graph) {
  for_each_node(graph, [](const Node& node) {
    if (!node.is("EPContext", "com.microsoft")) return;
    const std::string source = node.attributes.get_or<std::string>("source", "");
    fail(ErrorCode::NotImplemented,
         "{} was compiled by {}, and no provider of this session takes it. Register that plug-in and ask for it, or "
         "load the model that it was compiled from.",
         node, source.empty() ? "a vendor's provider" : in_quotes(source));
  });
}

}  // namespace loadstone
