// Decides which provider runs each node of a graph, and in what order, so that there are few partitions and few copies.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "runtime/provider.h"

namespace loadstone {

// One entry in a session's ordered list of providers.
struct Candidate {
  std::shared_ptr<const Provider> provider;
  bool place_all = false;  // It takes even the nodes that do not repay their copies.
};

struct Assignment {
  static constexpr int kCpu = -1;

  int provider = kCpu;               // Its number in the list.
  bool is_shape_arithmetic = false;  // The host runs it, since it depends only on shapes and constants.
  Claim claim;                       // For a node of the CPU, the refusal has each provider's reason.
  // Partitions run in the order of these. A node of the host may lie in a provider's partition, and then runs before
  // the device starts on that.
  int partition = 0;
};

class Partitioning {
 public:
  // What provider number `provider` says about the node. Empty if it is not asked.
  using Ask = FunctionRef<std::optional<Claim>(size_t provider, const Node& node)>;

  // With Provider::GraphForm::AsWritten, the graph may have operators that the registry lacks, and a partition has only
  // nodes that its provider has claimed.
  Partitioning(const Graph& graph, const Registry& registry, std::span<const Candidate> candidates,
               Provider::GraphForm form, bool is_subgraph, Ask ask);

  const Assignment& of(const Node& node) const { return assignments_.at(&node); }
  // Assignment::kCpu, or the number of a provider. Each has a partition index in every round, which may stay empty.
  int owner_of(int partition) const { return partition % round_ - 1; }

 private:
  struct Group;

  const OperatorDefinition& definition_of(const Node& node) const;
  bool reads_on_device(const Node& reader, const Variable* value) const;
  bool is_read_in_each_run(const Node& reader, const Variable* value) const;
  Group group_around(const Node& first, std::unordered_set<const Node*>& seen) const;
  void give_back_round_trips(const Graph& graph, int provider);
  void give_back_light_groups(const Graph& graph, int provider, bool even_alone);
  void choose_earliest_partition(const Node& node);
  void delay_shape_arithmetic(const Node& node);

  const Registry& registry_;
  Provider::GraphForm form_;
  int round_;
  std::unordered_map<const Node*, Assignment> assignments_;
  std::unordered_set<const Node*> given_back_;
};

}  // namespace loadstone
