#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace loadstone::platform {

struct ChildResult {
  enum class End { NotStarted, Exited, Crashed, TimedOut };
  End end = End::NotStarted;
  uint32_t code = 0;   // The exit status, or the signal or exception of a crash.
  std::string output;  // Standard output and error together, up to 1 MB.
};

using Variables = std::vector<std::pair<std::string, std::string>>;

// Runs command[0], a path, with no input and with these variables added. At the limit, ends it and its descendants.
ChildResult run_child(const std::vector<std::string>& command, const Variables& variables,
                      std::chrono::milliseconds limit);

}  // namespace loadstone::platform
