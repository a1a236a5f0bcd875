#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "loadstone/export.h"

namespace loadstone {

// The nodes of one or more runs, with their times. Only one run at a time may write to it.
class LOADSTONE_API Profile {
 public:
  struct Event {
    std::string node;
    std::string op_type;
    std::string output;  // The first one's type and shape.
    std::chrono::steady_clock::time_point start;
    std::chrono::nanoseconds duration;
    std::chrono::nanoseconds own_duration;  // Without the nodes of its subgraphs.
  };

  // In the order in which they ended.
  std::vector<Event> events;

  // Writes the JSON that chrome://tracing and Perfetto open.
  void write_chrome_trace(const std::filesystem::path& path) const;
};

}  // namespace loadstone
