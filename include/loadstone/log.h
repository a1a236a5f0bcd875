#pragma once

#include <functional>
#include <string_view>

#include "loadstone/export.h"

namespace loadstone {

// The numbers are those of ONNX Runtime's OrtLoggingLevel.
enum class LogLevel { Verbose, Info, Warning, Error, Fatal };

struct LOADSTONE_API Logger {
  LogLevel least_level = LogLevel::Warning;
  // Without it, messages go to standard error.
  std::function<void(LogLevel, std::string_view)> sink;

  // On Windows, warnings and errors always go to the debugger too, since a desktop application has no console.
  void write(LogLevel level, std::string_view text) const;
};

}  // namespace loadstone
