// What can be known about a graph before it is upgraded, for the providers that take it as written.
#pragma once

#include <unordered_map>

#include "runtime/provider.h"

namespace loadstone {

// Operators can only be prepared once they are upgraded, so this upgrades a copy of the graph and infers types there.
class GraphAsWritten {
 public:
  // Turns the graph's Constant nodes into constants, and gives its variables the copy's hints. The outputs of an
  // operator that the registry lacks are taken to be as the file declares them.
  GraphAsWritten(Graph& graph, const Registry& registry, const Threads& threads);

  // Whether a provider of the fused form would claim all that this node of the graph becomes.
  bool would_claim(const Provider& provider, const Node& node) const;

  // Takes the hints away again, but from the outputs of partitions, which check them in each run.
  static void clear_hints(Graph& graph, const Registry& registry);

 private:
  void declare_unknown_operators(Graph& copy);
  void give_hints(Graph& graph) const;
  const Variable* upgraded(const Variable* variable) const;

  Registry registry_;
  std::unordered_map<const Variable*, Variable*> copies_;
  std::unique_ptr<Graph> copy_;
  bool is_upgraded_ = false;
};

}  // namespace loadstone
