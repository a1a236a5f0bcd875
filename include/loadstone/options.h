#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "loadstone/export.h"

namespace loadstone {

class Profile;
class ThreadPool;

enum class OptimizationLevel {
  None,   // Runs the nodes as the file has them.
  Basic,  // Folds constants and uses the CPU's fast layouts, but recognizes no patterns such as attention.
  All,
};

// Threads for several sessions to share. `count` is as in SessionOptions::threads.
LOADSTONE_API std::shared_ptr<ThreadPool> make_thread_pool(int count);

// The names that SessionOptions::disabled_passes takes, in the order in which they run.
LOADSTONE_API std::vector<std::string> pass_names();

struct SessionOptions {
  // The threads that one run may use, the caller included. 0 means one for each processor that the process may use.
  int threads = 0;
  // If set, `threads` is ignored.
  std::shared_ptr<ThreadPool> thread_pool;

  OptimizationLevel optimization = OptimizationLevel::All;
  std::vector<std::string> disabled_passes;

  // In order of preference, such as "cpu" or "CPUExecutionProvider". The CPU always takes what is left. One that is
  // not available gives a warning, or an error under LOADSTONE_STRICT_PROVIDER=1.
  std::vector<std::string> providers;

  // Treats numbers under about 1e-38 as zero during a run. They can make a model many times slower.
  bool flush_denormals = true;

  // Receives warnings while the session is made. Without it, they go to standard error.
  std::function<void(std::string_view)> on_warning;
};

struct RunOptions {
  // Setting this flag from another thread ends the run with an error.
  const std::atomic<bool>* cancel = nullptr;
  // Receives the time of each node.
  Profile* profile = nullptr;
};

}  // namespace loadstone
