// Turns a provider's nodes into one node of the CPU's graph, which runs what the provider has compiled from them.
#pragma once

#include "runtime/device/partitioner.h"

namespace loadstone {

// Where a partition leaves a result. The caller of the run decides for an output of the graph.
enum class Delivery { Host, Device, AsRequested };

struct ExtractedPartition {
  Graph graph;
  Node node = {.domain = std::string(kFusedDomain), .opset = 1};  // It takes the nodes' place, once it has an operator.
  std::vector<Delivery> deliveries;                               // One for each output.
};

// Moves `nodes`, which are one partition, out of the graph. Later partitions on its device read its results there.
void extract_partition(Graph& graph, std::span<Node* const> nodes, const Partitioning& partitioning,
                       std::span<const Candidate> candidates, ExtractedPartition& extracted);

// Declares the operator of `extracted.node`. Without an executable, the graph must not be run.
void declare_partition(Registry& registry, const ExtractedPartition& extracted,
                       std::shared_ptr<const Provider> provider, std::unique_ptr<const Executable> executable);

// Whether an input of the graph may be given on this device.
bool may_be_on_device(const Variable& input, const Device* device, const Registry& registry);

}  // namespace loadstone
