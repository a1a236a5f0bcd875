// A graph as the CPU runs it. It holds everything that does not depend on the inputs' shapes, and never changes.
//
// The nodes are cut into stages. A planned stage is a stretch whose shapes can all be worked out before any of it
// runs. Each DynamicOperator is a stage of its own. Values pass between stages through numbered slots.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/node_label.h"
#include "runtime/planning.h"

namespace loadstone::cpu {

struct Step {
  NodeLabel label;
  const OperatorDefinition* definition = nullptr;
  std::unique_ptr<Operator> op;
  std::vector<int> inputs;  // Locals, or kAbsent.
  std::vector<int> outputs;
  bool runs_while_planning = false;  // It depends only on shapes, and a later shape depends on it.
  int length_import = kAbsent;       // The import that is its length input, if any.
};

// A tensor that a planned stage reads or makes.
struct Local {
  Tensor constant;  // Without storage if the operator that reads it has packed it.
  int last_step = 0;
  int export_slot = kAbsent;
  bool readers_accept_strides = true;
  bool maker_accepts_strides = false;
  bool may_be_embedded = false;
};

struct Import {
  int slot;
  int local;
  int first_step;
  bool elements_matter = false;  // A plan then holds only for these elements, not just for this shape.
  bool is_length = false;        // A plan then holds for any length within its readers' capacities.
};

struct PlannedStage {
  std::vector<Step> steps;
  std::vector<Local> locals;
  std::vector<Import> imports;
  std::vector<int> exports;  // Locals.
};

struct Program;

struct DynamicStage {
  struct Callee {
    std::unique_ptr<Program> program;
    std::vector<int> captures;  // Slots.
  };

  NodeLabel label;
  std::unique_ptr<DynamicOperator> op;
  std::vector<int> inputs;  // Slots, or kAbsent.
  std::vector<int> outputs;
  std::vector<Callee> callees;
};

struct Stage {
  std::variant<PlannedStage, DynamicStage> work;
  std::vector<int> dead_slots;  // Those that no later stage or output reads.
};

struct Program {
  std::vector<Stage> stages;
  std::vector<Value> initial_slots;  // The constants that dynamic stages and outputs read. The rest are None.
  std::vector<int> inputs;           // The first slots: of the graph's inputs, then of its captures.
  std::vector<int> outputs;
  std::vector<CachePorts> caches;
};

// Packs the weights. Empties the graph as it goes, so that each weight's source is released once it is packed.
std::unique_ptr<Program> compile_program(Graph& graph, const Registry& registry, const Threads& threads);

}  // namespace loadstone::cpu
