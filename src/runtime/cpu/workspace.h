#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/cpu/plan.h"
#include "runtime/provider.h"

namespace loadstone::cpu {

// Everything that changes during a run: the slots, the recent plans and the arena. It serves one run at a time.
// After an error it must be destroyed, since its slots may still hold values.
class Workspace {
 public:
  // As Executable::run.
  void run(const Program& program, std::span<Value> inputs, std::span<Value> outputs, const RunState& state);

 private:
  class DynamicCall;

  struct Frame {
    std::vector<Value> slots;
    std::vector<Value> results;                             // Of a branch, on their way to its node.
    std::vector<std::vector<std::unique_ptr<Plan>>> plans;  // For each stage, the most recently used first.
  };

  Frame& enter(const Program& program, std::span<Value> inputs);
  void finish(const Program& program, Frame& frame, std::span<Value> outputs);
  void run_planned(const PlannedStage& stage, std::vector<std::unique_ptr<Plan>>& plans, std::span<Value> slots);
  Plan& plan_for(const PlannedStage& stage, std::vector<std::unique_ptr<Plan>>& plans, std::span<const Value> slots);

  // Runs one node's work, naming the node in its errors and recording it in the profile.
  template <class Work, class DescribeOperands>
  void run_node(const NodeLabel& label, const Work& work, const DescribeOperands& describe_operands);

  const RunState* state_ = nullptr;
  std::unordered_map<const Program*, Frame> frames_;
  // Nothing in the arena outlives its stage, so all stages and subgraphs share it.
  std::shared_ptr<void> arena_;
  size_t arena_bytes_ = 0;
  BufferPool pool_;
  std::chrono::nanoseconds profiled_time_{};
};

}  // namespace loadstone::cpu
