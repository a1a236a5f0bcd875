#pragma once

#include "loadstone/custom_provider.h"
#include "loadstone/saved_model.h"
#include "session/described_model.h"

namespace loadstone {

// Copies the graph, with each compiled node in place of its group. `is_enclosed` marks, by id, the nodes that lie
// within another that is claimed. The result may use `model`.
std::unique_ptr<CompiledModel> make_compiled_model(const Graph& graph, const DescribedModel& model,
                                                   std::span<const ProviderClaims* const> claims,
                                                   const std::vector<bool>& is_enclosed,
                                                   const std::filesystem::path& data_folder);

}  // namespace loadstone
