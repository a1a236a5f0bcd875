// What a part does on the device for one set of shapes, before its buffers have their places.
#pragma once

#include <string>
#include <vector>

#include "vulkan/driver/memory_pool.h"
#include "vulkan/driver/pipelines.h"

namespace loadstone::vulkan {

// What a shader reads or writes.
struct Memory {
  static constexpr int kConstants = -1;

  const Range* weight = nullptr;  // If null, it lies in the plan's buffer of this number, or in the script's constants.
  int buffer = kConstants;
  size_t offset = 0;
  size_t bytes = kBufferAlignment;
};

struct Dispatch {
  Pipeline pipeline;
  std::vector<Memory> bindings;  // The parameters, then those that it writes, then those that it reads.
  size_t writes;
  int64_t groups;
  int64_t group_cost;  // About the multiply-adds that one workgroup's time is worth.
};

// The words of an error, around the index at fault.
struct IndexCheck {
  std::string before, after;
};

struct Script {
  std::vector<Dispatch> dispatches;
  // Parameters and tables, which are uploaded with each run's inputs. The first two words are the status: the number
  // of a check that has failed, counted from 1, and the index at fault.
  std::vector<std::byte> constants = std::vector<std::byte>(2 * kBufferAlignment);
  std::vector<IndexCheck> checks;

  static constexpr Memory kStatus = {};
  // Zeros, for an operand that is left out.
  static constexpr Memory kNothing = {.offset = kBufferAlignment};
};

}  // namespace loadstone::vulkan
