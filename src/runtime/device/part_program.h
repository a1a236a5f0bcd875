// A part as any device runs it. It holds everything that does not depend on the inputs' shapes, and never changes.
//
// No step on the host reads what the device computes, so all of them can run before the device starts.
#pragma once

#include <memory>
#include <vector>

#include "runtime/node_label.h"
#include "runtime/planning.h"
#include "runtime/provider.h"

namespace loadstone {

struct PartStep {
  enum class Site {
    Planning,  // On the host, once for each plan.
    Host,      // In each run.
    Device,
  };

  NodeLabel label;
  const OperatorDefinition* definition = nullptr;
  std::unique_ptr<Operator> op;
  Site site = Site::Device;
  std::vector<int> inputs;  // Values, or kAbsent.
  std::vector<int> outputs;
};

struct PartInput {
  int value;
  ElementType type;  // That which its readers were claimed for, or Undefined.
  bool is_read_on_host = false;
  bool elements_matter = false;  // A plan then holds only for these elements, not just for this shape.
};

struct PartProgram {
  std::vector<PartStep> steps;
  // One for each value. A constant has its type and shape here, and its elements if the host needs them.
  std::vector<Tensor> constants;
  std::vector<PartInput> inputs;
  std::vector<int> outputs;
};

// Calls `load` for each step on the device, with its number, to make its kernel and upload its weights. Empties the
// graph as it goes, so that each weight leaves the host once it is uploaded.
PartProgram compile_part(Graph& part, const Registry& registry, const Provider& provider, const Threads& threads,
                         FunctionRef<void(size_t, const Node&, const Operator&)> load);

}  // namespace loadstone
