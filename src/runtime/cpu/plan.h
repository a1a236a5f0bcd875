#pragma once

#include <span>
#include <vector>

#include "runtime/cpu/aliasing.h"
#include "runtime/cpu/buffer_pool.h"
#include "runtime/cpu/program.h"
#include "runtime/memory_plan.h"

namespace loadstone::cpu {

// A planned stage worked out for one set of input shapes: each tensor's shape and location, and the steps left to run.
// It belongs to one workspace, and can be made anew for other shapes without allocating much.
class Plan {
 public:
  struct Work {
    const Step* step;
    Operands operands;
    size_t scratch_offset = 0;
  };

  explicit Plan(const PlannedStage& stage);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  bool fits(std::span<const Value> slots) const;
  void make(std::span<const Value> slots, const Threads& threads);

  size_t arena_bytes() const { return arena_bytes_; }
  std::span<const Work> work() const { return work_; }

  // Points every operand at its memory for one run. A tensor that waits in a result's slot is used if it fits.
  void bind(std::span<const Value> slots, std::byte* arena, BufferPool& pool);
  // Puts the results in their slots.
  void publish(std::span<Value> slots);

 private:
  void take_imports(std::span<const Value> slots);
  void plan_step(int number, const Threads& threads, Aliasing& aliasing);
  void lay_out_arena();
  void point_at(int local, const Storage& buffer);

  const PlannedStage& stage_;
  std::vector<Operand> operands_;  // One for each local.
  std::vector<Operand*> ports_;    // Each step's inputs and outputs.
  std::vector<Operands> step_operands_;

  bool is_made_ = false;
  std::vector<InputGuard> guards_;  // One for each import.
  std::vector<Location> locations_;
  std::vector<Work> work_;
  size_t arena_bytes_ = 0;
  std::vector<int> fresh_roots_;
  std::vector<int> moving_views_;  // In imports and fresh buffers, which differ from run to run.
  std::vector<int> arena_locals_;
  std::byte* bound_arena_ = nullptr;

  std::vector<AliasRequest> requests_;
  std::vector<BufferLifetime> lifetimes_;
};

}  // namespace loadstone::cpu
