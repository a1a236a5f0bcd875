#include "loadstone/log.h"

#include <array>
#include <cstdio>

#include "base/format.h"
#include "base/platform/process.h"
#include "base/platform/write_signals.h"

namespace loadstone {

void Logger::write(LogLevel level, std::string_view text) const {
  constexpr std::array kNames = {"verbose", "info", "warning", "error", "fatal"};
  const std::string line = message("loadstone: {}: {}\n", kNames.at(static_cast<size_t>(level)), text);
  if (level >= LogLevel::Warning) platform::write_to_debugger(line);
  if (level < least_level) return;
  if (sink) return sink(level, text);
  const platform::WriteSignalShield shield;
  std::fputs(line.c_str(), stderr);
  std::fflush(stderr);
}

}  // namespace loadstone
