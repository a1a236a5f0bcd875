#include "session/seeds.h"

#include <random>

#include "base/strings.h"

namespace loadstone {
namespace {

void seed_from(Graph& graph, std::mt19937_64& seeds) {
  for (Node& node : graph.nodes) {
    for (Subgraph& subgraph : node.subgraphs) seed_from(*subgraph.graph, seeds);
    const bool draws = node.domain.empty() && matches(node.op_type, "Random*|Multinomial|Bernoulli|Dropout");
    if (draws && !node.attributes.has("seed")) node.attributes.set("seed", static_cast<int64_t>(seeds() >> 32));
  }
}

}  // namespace

void seed_random_nodes(Graph& graph, int64_t seed) {
  std::mt19937_64 seeds(static_cast<uint64_t>(seed));
  seed_from(graph, seeds);
}

}  // namespace loadstone
