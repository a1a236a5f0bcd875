#pragma once

#include "runtime/device/partitioner.h"

namespace loadstone {

// A session's providers other than the CPU, in order of preference. It hands each its partitions of a main graph and of
// the subgraphs, and leaves one node in the graph for each partition.
class ProviderList {
 public:
  // The partitions' operators are added to `registry`. Without `compiles`, they cannot run, and only the placement is
  // of use.
  ProviderList(std::vector<Candidate> candidates, Registry& registry, const Optimizer& optimizer,
               const Threads& threads, bool compiles = true);

  bool empty() const { return candidates_.empty(); }

  // The name of a provider before number `provider` that takes a node of the file. Empty if none does.
  using EarlierTaker = FunctionRef<std::string_view(size_t provider, const Node& node)>;
  // May replace nodes with ones that stand for several. The graph's variables have their hints by then.
  using Grouping = std::function<void(Graph&, EarlierTaker)>;

  // Before the graph is upgraded. It leaves the nodes that an earlier provider would claim afterwards.
  void assign_as_written(Graph& graph, const Grouping& group = {});
  // After the fusions that suit every device.
  void assign_fused(Graph& graph);

  const Placement& placement() const { return placement_; }
  // Those that got a partition.
  std::vector<std::shared_ptr<const Provider>> providers_in_use() const;

 private:
  void assign(Graph& graph, Provider::GraphForm form, bool is_subgraph, Partitioning::Ask ask);
  void report(const Node& node, const Assignment& assignment, Provider::GraphForm form);

  std::vector<Candidate> candidates_;
  std::vector<bool> is_in_use_;
  Registry& registry_;
  CompileContext context_;
  bool compiles_;
  Placement placement_;
};

}  // namespace loadstone
