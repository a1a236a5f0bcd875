#pragma once

#include <optional>
#include <unordered_map>

#include "vulkan/kernel.h"
#include "vulkan/recording.h"

namespace loadstone::vulkan {

// A part with its kernels and weights. It never changes.
struct LoadedPart {
  struct Step {
    Kernel kernel;
    std::vector<Tensor> weights;  // For each input. Empty unless it is a constant that the kernel reads as it is.
  };

  PartProgram program;
  std::map<size_t, Step> steps;  // Of those on the device, by number.
};

// Everything that changes during a run: the recent plans with their commands, the arena, and the host's memory for
// copies. It serves one part at a time, of any in its session.
class Workspace {
 public:
  explicit Workspace(Account& account);

  // As Executable::run. After an error, the workspace must be destroyed.
  void run(const LoadedPart& part, std::span<Value> inputs, std::span<Value> outputs, const Threads& threads);

 private:
  struct Plan {
    Plan(const PartProgram& program, PartPlan::Memory memory) : values(program, memory) {}

    PartPlan values;
    Script script;
    int constants = 0;  // Their buffer.
    std::optional<Recording> recording;
  };

  // A result on its way to the host.
  struct Download {
    Range staging;
    Tensor* target;
  };

  Plan& plan_for(const LoadedPart& part, std::span<const Value> inputs, const Threads& threads);
  void make_room(const PartPlan& plan);
  Range range_of(const PartPlan::Buffer& buffer) const {
    return arena_[buffer.block]->part(buffer.offset, buffer.bytes);
  }
  Range stage(size_t bytes);
  VkCommandBuffer record_arrivals(const Plan& plan);
  VkCommandBuffer record_departures(const LoadedPart& part, const Plan& plan, std::span<Value> outputs);
  void submit(VkCommandBuffer arrivals, const Recording& work, VkCommandBuffer departures, const Threads& threads);

  Account& account_;
  const Gpu& gpu_;
  // Nothing in the arena outlives its part's run, so all parts share it.
  std::vector<std::shared_ptr<Range>> arena_;
  std::unordered_map<const LoadedPart*, std::vector<std::unique_ptr<Plan>>> plans_;  // The most recently used first.
  Commands copies_;
  Owned<VkFence> done_;

  // Of the present run.
  std::vector<std::shared_ptr<Range>> staging_;
  std::vector<Download> downloads_;
  Range status_;
};

}  // namespace loadstone::vulkan
