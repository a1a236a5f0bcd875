#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "loadstone/log.h"
#include "loadstone/options.h"
#include "ort_api/abi.h"

namespace loadstone::ort_api {

// Where a client wants its messages. Without a function, they go to standard error.
struct LogTarget {
  LoggingFunction function = nullptr;
  void* state = nullptr;
  std::string id;
};

// Throws unless the number is one of a level.
LogLevel log_level_of(int32_t number);

Logger make_logger(LogLevel least_level, const LogTarget& target);

class PluginRegistry;
std::shared_ptr<PluginRegistry> shared_plugins();

// They share only the plug-ins, and a session copies what it needs, so they may be released in any order.
struct Environment {
  std::atomic<LogLevel> log_level;
  LogTarget log_target;
  std::shared_ptr<ThreadPool> shared_threads;  // May be null.
  bool shared_threads_flush_denormals = false;
  std::shared_ptr<PluginRegistry> plugins = shared_plugins();
};

}  // namespace loadstone::ort_api
