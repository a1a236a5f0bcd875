// What a partition does on the device for one set of shapes, before its buffers have their places.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/capabilities.h"
#include "loadstone/tensor.h"

namespace loadstone {
class Operands;
}

namespace loadstone::gpu {

// Every offset that a device may demand is a multiple of this.
inline constexpr size_t kBufferAlignment = 256;

// What a shader reads or writes.
struct Memory {
  static constexpr int kConstants = -1;
  // Two words: the number of an IndexCheck that has failed, counted from 1, and the index at fault.
  static const Memory kStatus;
  // Zeros, for an operand that is left out.
  static const Memory kNothing;

  // A weight's buffer, as in Storage. If null, it lies in the plan's buffer of this number, or in the constants.
  const void* weight = nullptr;
  int buffer = kConstants;
  size_t offset = 0;
  size_t bytes = kBufferAlignment;
  ElementType type = ElementType::Float32;  // As it is stored.
};

inline constexpr Memory Memory::kStatus = {};
inline constexpr Memory Memory::kNothing = {.offset = kBufferAlignment};

struct Launch {
  std::string_view shader;         // Its file's name in shaders/, without the extension.
  std::vector<int32_t> constants;  // The shader's specialization constants, in order.
  int32_t formats;                 // One more, which shaders/storage.glsl describes.
  Paths paths;                     // The basic ones that it may take.
  std::vector<std::byte> parameters;
  // A copy of the parameters if the device needs one in its memory, then those that it writes, then those that it
  // reads.
  std::vector<Memory> bindings;
  size_t writes;
  int64_t groups;
  int64_t group_cost;           // About the multiply-adds that one workgroup's time is worth.
  bool follows_length = false;  // That cost is for a full cache, and shrinks with the part that is used.
};

// The words of an error, around the index at fault.
struct IndexCheck {
  std::string before, after;
};

// Integers among the constants, which the host works out for each run. So a length can change while the launches stay.
struct RunTable {
  // Sees the node's host inputs. Returns the share of the cache that is in use.
  using Fill = std::function<double(const Operands& operands, std::span<int32_t> table)>;

  size_t step;
  size_t offset;  // In bytes.
  size_t count;
  Fill fill;
};

struct LaunchList {
  std::vector<Launch> launches;
  // Parameters and tables, which are uploaded with each run's inputs. Memory::kStatus and kNothing come first.
  std::vector<std::byte> constants = std::vector<std::byte>(2 * kBufferAlignment);
  std::vector<IndexCheck> checks;
  std::vector<RunTable> run_tables;
};

}  // namespace loadstone::gpu
