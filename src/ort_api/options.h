#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "loadstone/options.h"
#include "ort_api/arguments.h"
#include "ort_api/environment.h"

namespace loadstone::ort_api {

struct DomainContent;

// OrtSessionOptions.
struct Options {
  SessionOptions engine;
  Settings configuration;
  bool uses_shared_threads = false;
  std::optional<std::filesystem::path> profile_prefix;
  std::filesystem::path saved_model;

  std::optional<LogLevel> log_level;  // Without it, the environment's holds. So it is for each part of the target.
  LogTarget log_target;

  std::vector<std::shared_ptr<const DomainContent>> domains;
  std::vector<std::shared_ptr<void>> libraries;  // With custom operators. The last holder unloads them.

  std::shared_ptr<std::atomic<bool>> cancel_loading = std::make_shared<std::atomic<bool>>();

  // Kept only to be read back.
  int32_t execution_mode = 0;
  bool memory_pattern = true;
};

// Takes any of ORT's names for a provider, short or long. Throws for a name that is none.
void request_provider(Options& options, std::string_view name, const Settings& settings = {});

// Empty for the first device, which is the default.
Settings device_setting(int number);

// Takes the numbers of ORT's GraphOptimizationLevel.
OptimizationLevel optimization_level_of(int32_t number);

}  // namespace loadstone::ort_api
