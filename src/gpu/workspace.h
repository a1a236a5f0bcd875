#pragma once

#include <unordered_map>

#include "gpu/kernel.h"
#include "gpu/pending_runs.h"

namespace loadstone::gpu {

// A partition with its kernels and weights. It never changes.
struct LoadedPartition {
  struct Step {
    Kernel kernel;
    std::vector<Tensor> weights;  // For each input. Empty unless it is a constant that the kernel reads as it is.
    Capabilities capabilities;    // With only the paths that suit the node, and have passed their known cases.
  };

  PartitionProgram program;
  std::map<size_t, Step> steps;  // Of those on the device, by number.
};

// Everything that changes during a run: the recent plans with their recordings, the arena, and the host's memory for
// copies. It serves one partition at a time, of any in its session.
class Workspace {
 public:
  explicit Workspace(SessionMemory& memory) : memory_(memory), gpu_(*memory.gpu()) {}

  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // As Executable::run. Returns what is left of the run, if the device is not done. After an error, the workspace must
  // be destroyed.
  std::optional<PendingRun> run(const LoadedPartition& partition, std::span<Value> inputs, std::span<Value> outputs,
                                const RunState& state);

 private:
  // A caller's buffer that a recording uses. It is not kept alive.
  struct BoundCache {
    std::weak_ptr<void> owner;
    Span span;
  };

  struct Plan {
    Plan(const PartitionProgram& program, PartitionPlan::Memory memory) : values(program, memory) {}

    PartitionPlan values;
    LaunchList list;
    int constants = 0;  // Their buffer.
    std::unique_ptr<Recording> recording;
    std::vector<BoundCache> caches;  // One for each input that is updated in place.
  };

  // A result on its way to the host.
  struct Download {
    int value;
    const std::byte* staged;
    Tensor target;
  };

  Plan& plan_for(const LoadedPartition& partition, std::span<const Value> inputs, std::span<const Value> outputs,
                 const Threads& threads);
  static double fill_run_tables(const PartitionProgram& program, Plan& plan);
  void make_room(const PartitionPlan& plan);
  void record_if_needed(Plan& plan, std::span<const Value> inputs);
  Span span_of(const PartitionPlan::Buffer& buffer, std::span<const Value> inputs) const;
  Staging stage(size_t bytes);
  std::vector<Copy> list_uploads(const Plan& plan);
  std::vector<Copy> list_downloads(const PartitionProgram& program, const Plan& plan, std::span<const Value> inputs,
                                   std::span<Value> outputs);
  PendingRun hand_over(const Plan& plan, const Staging& status, std::span<const Value> inputs,
                       std::span<Value> outputs);

  SessionMemory& memory_;
  const Gpu& gpu_;
  // Nothing in the arena outlives its partition's run, so all partitions share it.
  std::vector<Tensor> arena_;
  // Each run takes these in the same order, so that its copies are those of the last.
  std::vector<Staging> staging_;
  std::unordered_map<const LoadedPartition*, std::vector<std::unique_ptr<Plan>>>
      plans_;                                // The most recently used first.
  std::shared_ptr<const Event> unfinished_;  // The end of the last run, if that was not waited for.

  // Of the present run.
  size_t staged_ = 0;
  std::vector<Download> downloads_;
};

}  // namespace loadstone::gpu
