#pragma once

#include <span>
#include <vector>

#include "runtime/device/partition_program.h"
#include "runtime/memory_plan.h"

namespace loadstone {

// A partition worked out for one set of input shapes: each value's shape, the buffers that the device needs, where
// those lie in its arena, and which must be filled before it starts. It belongs to one workspace.
class PartitionPlan {
 public:
  // What a plan must know of a device's memory.
  struct Memory {
    size_t alignment;
    size_t block_bytes;  // The arena is made of blocks of at most this size, which no buffer may exceed.
  };

  struct Buffer {
    size_t bytes;
    ElementType type;
    int input = kAbsent;  // For a cache that is updated in place: the input whose memory it is. It has no block then.
    size_t block = 0;
    size_t offset = 0;
  };

  PartitionPlan(const PartitionProgram& program, Memory memory);
  PartitionPlan(const PartitionPlan&) = delete;
  PartitionPlan& operator=(const PartitionPlan&) = delete;

  // Brings to the host those inputs that are read there. The other functions take inputs that have been through this.
  static void fetch_inputs(const PartitionProgram& program, std::span<Value> inputs, Stream* stream);

  // In this and the next, `outputs` is what the caller of Executable::run has offered.
  bool fits(std::span<const Value> inputs, std::span<const Value> outputs) const;

  // Runs the host's steps, and calls `record` for each step that the device must run. Called once.
  void make(std::span<const Value> inputs, std::span<const Value> outputs, const Threads& threads,
            FunctionRef<void(size_t step, const Operands&)> record);
  // For `record`. Each gives a buffer's number, and keeps that buffer for the step.
  int buffer_of(int value);
  int add_scratch(size_t bytes, ElementType type);
  // A buffer that lives from before the first step until after the last.
  int add_lasting_buffer(size_t bytes);
  void lay_out();

  // For a later run: takes its inputs, and runs the host's steps that depend on them.
  void refresh(std::span<const Value> inputs, const Threads& threads);
  // Lets go of a run's inputs.
  void release_inputs();

  // Valid until the next call.
  Operands operands_of(const PartitionStep& step);

  // The inputs that are updated in place.
  std::span<const size_t> inputs_in_place() const { return inputs_in_place_; }
  const Buffer& buffer(int number) const { return buffers_[number]; }
  std::span<const size_t> block_sizes() const { return block_sizes_; }
  // The values whose buffers must be filled before the first step.
  std::span<const int> uploads() const { return uploads_; }
  bool is_made_on_device(int value) const { return made_on_device_[value]; }
  // Without storage, if it is made on the device.
  const Tensor& tensor(int value) const { return operands_[value].tensor; }
  const Buffer& buffer_holding(int value) const { return buffers_[buffer_numbers_[value]]; }

 private:
  void take_inputs(std::span<const Value> inputs);
  void plan_step(const Threads& threads, FunctionRef<void(size_t, const Operands&)> record);
  std::vector<size_t> find_inputs_in_place(std::span<const Value> inputs, std::span<const Value> outputs) const;
  ElementType storage_type(int value) const;
  void keep_caches_in_place(const PartitionStep& step);
  bool share_buffer(const PartitionStep& step);
  int add_buffer(size_t bytes, ElementType type, int first_step, int last_step);

  const PartitionProgram& program_;
  Memory memory_;
  std::vector<Operand> operands_;  // One for each value, like the next two.
  std::vector<int> buffer_numbers_;
  std::vector<bool> made_on_device_;
  std::vector<InputGuard> guards_;  // One for each input.
  std::vector<size_t> inputs_in_place_;
  std::vector<int> uploads_;
  std::vector<Buffer> buffers_;
  std::vector<BufferLifetime> lifetimes_;
  std::vector<size_t> block_sizes_;

  // Of the step that is being planned.
  int step_ = 0;
  std::vector<Operand*> ports_;
  std::vector<AliasRequest> requests_;
};

}  // namespace loadstone
