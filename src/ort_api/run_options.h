#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "ort_api/sessions.h"

namespace loadstone::ort_api {

// OrtRunOptions.
struct RunSettings {
  std::atomic<bool> terminate = false;
  std::vector<NamedValue> adapter_inputs;
  std::optional<std::filesystem::path> profile_prefix;
  Stream* stream = nullptr;
  bool waits = true;

  // Kept only to be read back.
  int32_t log_level = -1;
  int32_t log_verbosity = 0;
  std::string tag;
  Settings configuration;
};

// Gives `run` the engine's options and the inputs that the settings add, and records its profile. Null means defaults.
void run_with(const SessionHandle& handle, const RunSettings* settings,
              FunctionRef<void(const RunOptions&, const std::vector<NamedValue>&)> run);

}  // namespace loadstone::ort_api
