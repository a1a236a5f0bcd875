#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "loadstone/export.h"
#include "loadstone/tensor.h"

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
    int64_t node_index = -1;                // In its graph, after optimization. It is -1 for the planning of a stage.
    // The types and shapes of the operands that are tensors. They have no storage.
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  // In the order in which they ended.
  std::vector<Event> events;

  // Writes the JSON that chrome://tracing and Perfetto open.
  void write_chrome_trace(const std::filesystem::path& path) const;
};

// Gathers the profiles of runs from any number of threads, for one file in ONNX Runtime's form.
class LOADSTONE_API ProfileRecorder {
 public:
  // Runs after this many events are left out.
  static constexpr size_t kMostEvents = 1'000'000;

  // The file's name is the prefix, the time and ".json".
  explicit ProfileRecorder(std::filesystem::path prefix);

  std::chrono::system_clock::time_point start_time() const { return start_time_; }

  // For a session that has just been made, before any run. The profile then starts at `start`.
  void add_loading(std::chrono::steady_clock::time_point start, std::chrono::nanoseconds reading, bool from_file);

  // For a run that has just ended.
  void add(const Profile& profile, std::chrono::steady_clock::time_point start);

  // Writes the file and returns its path. Once that has succeeded, later calls return an empty path.
  std::filesystem::path finish();

 private:
  void add_entry(const char* category, const std::string& name, std::chrono::steady_clock::time_point start,
                 std::chrono::nanoseconds duration, const std::string& details = "");

  std::filesystem::path prefix_;
  std::chrono::system_clock::time_point start_time_ = std::chrono::system_clock::now();
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::string entries_;
  size_t event_count_ = 0;
  bool finished_ = false;
};

}  // namespace loadstone
