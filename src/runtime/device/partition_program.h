// A partition as any device runs it. It holds everything that does not depend on the inputs' shapes, and never changes.
//
// No step on the host reads what the device computes, so all of them can run before the device starts.
#pragma once

#include <memory>
#include <vector>

#include "runtime/node_label.h"
#include "runtime/planning.h"
#include "runtime/provider.h"

namespace loadstone {

struct PartitionStep {
  enum class Phase {
    Planning,  // On the host, once for each plan.
    Host,      // In each run.
    Device,
  };

  NodeLabel label;
  const OperatorDefinition* definition = nullptr;
  std::unique_ptr<Operator> op;
  Phase phase = Phase::Device;
  bool converts = false;    // As Claim::Role::Converts.
  std::vector<int> inputs;  // Values, or kAbsent.
  std::vector<int> outputs;
};

struct PartitionInput {
  int value;
  ElementType type;  // That which its readers were claimed for, or Undefined.
  bool is_read_on_host = false;
  bool elements_matter = false;  // A plan then holds only for these elements, not just for this shape.
  bool is_length = false;        // A plan then holds for any length within its readers' capacities.
};

struct PartitionProgram {
  std::vector<PartitionStep> steps;
  // One for each value. A constant has its type and shape here, and its elements if the host needs them.
  std::vector<Tensor> constants;
  // Likewise: the type in which the device stores it, or Undefined for its own.
  std::vector<ElementType> storage_types;
  std::vector<PartitionInput> inputs;
  std::vector<int> outputs;
  std::vector<CachePorts> caches;
};

// Calls `load` for each step on the device, with its number, to make its kernel and upload its weights. Empties the
// graph as it goes, so that each weight leaves the host once it is uploaded.
PartitionProgram compile_partition(Graph& partition, const Registry& registry, const Provider& provider,
                                   const Threads& threads,
                                   FunctionRef<void(size_t, const Node&, const Operator&)> load);

}  // namespace loadstone
