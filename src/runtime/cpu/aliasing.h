// Decides which tensors of a planned stage share memory. This is the only place that does.
#pragma once

#include <span>
#include <vector>

#include "runtime/cpu/program.h"

namespace loadstone::cpu {

// Where a local's elements will lie.
struct Location {
  enum class Kind : uint8_t {
    Arena,   // In the workspace. The only kind that may be overwritten.
    Fresh,   // Allocated in each run, because it outlives the stage or holds strings.
    Import,  // In a slot.
    Fixed,   // A constant, or computed while planning.
  };

  int root = 0;       // The local whose buffer it lies in, which may be itself.
  size_t offset = 0;  // In bytes, within that buffer.

  // These describe the buffer, and count only in a root.
  Kind kind = Kind::Fixed;
  bool is_shared = false;
  int first_step = 0;
  int last_step = 0;
  int result = kAbsent;  // For a fresh buffer: the exported local that fills it.
};

class Aliasing {
 public:
  Aliasing(const PlannedStage& stage, std::span<Operand> operands, std::span<Location> locations)
      : stage_(stage), operands_(operands), locations_(locations) {}

  // Gives the outputs of a prepared step their locations, granting the requests that are safe. Returns whether the step
  // still has to run.
  bool place_outputs(int step_number, std::span<const AliasRequest> requests);

 private:
  bool make_view(int whole, int part, const AliasRequest& request);
  bool embed(int part, int whole, const AliasRequest& request);
  void overwrite(int step_number, int input, int output);
  void move_into(int local, int host, int64_t element_offset, int64_t row_stride);
  bool may_be_strided(int local) const;

  const PlannedStage& stage_;
  std::span<Operand> operands_;
  std::span<Location> locations_;
};

}  // namespace loadstone::cpu
