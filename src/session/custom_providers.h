#pragma once

#include "loadstone/options.h"
#include "loadstone/saved_model.h"
#include "runtime/device/provider_list.h"
#include "session/custom_provider_adapter.h"

namespace loadstone {

// The steps of loading that only custom providers need.
class CustomProviders {
 public:
  // `path` is empty for a model that was given as bytes. The references must outlive this.
  CustomProviders(std::span<const Candidate> candidates, const SessionOptions& options, const ModelMetadata& metadata,
                  std::filesystem::path path);

  // Gives them their partitions, and the other providers of graphs as written theirs. As in ONNX Runtime, constants
  // are folded first.
  void assign(Graph& graph, const Registry& registry, ProviderList& providers);
  // Null unless the options ask for it.
  std::unique_ptr<CompiledModel> take_compiled_model() { return std::move(compiled_); }

 private:
  void optimize(Graph& graph, const Registry& registry) const;
  void group_nodes(Graph& graph, ProviderList::EarlierTaker earlier_taker);

  std::vector<std::pair<size_t, CustomProviderAdapter*>> adapters_;  // With their places among the candidates.
  const SessionOptions& options_;
  const ModelMetadata& metadata_;
  std::filesystem::path path_;
  std::optional<DescribedModel> model_;
  std::unique_ptr<CompiledModel> compiled_;
};

// Throws if a node is left that some provider has compiled.
void refuse_compiled_nodes(const Graph& graph);

}  // namespace loadstone
