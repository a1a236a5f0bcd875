#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "loadstone/options.h"
#include "ort_api/arguments.h"
#include "ort_api/environment.h"

namespace loadstone::ort_api {

struct DomainContent;
struct ProviderDevice;

// OrtExecutionProviderDevicePolicy.
enum class Policy : int32_t { Default, PreferCpu, PreferNpu, PreferGpu, MaxPerformance, MaxEfficiency, MinPower };

inline constexpr size_t kMostChosenDevices = 8;
// A program's own policy. It gets the devices in order of preference, and the model's metadata.
using DeviceChooser =
    std::function<std::vector<const ProviderDevice*>(std::vector<const ProviderDevice*>, const Settings&)>;

// OrtEpContextConfig: the program's functions through which a plug-in reads and writes what it has compiled.
struct ContextCallbacks {
  void* read = nullptr;
  void* read_state = nullptr;
  void* write = nullptr;
  void* write_state = nullptr;
};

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

  // Those of plug-ins, by their names among the engine's providers. They keep their libraries loaded.
  std::map<std::string, std::vector<std::shared_ptr<const ProviderDevice>>> devices;
  std::variant<std::monostate, Policy, DeviceChooser> selection;
  ContextCallbacks context;
  std::span<const std::byte> weightless_source;

  // Kept only to be read back.
  int32_t execution_mode = 0;
  bool memory_pattern = true;
};

// Takes any of ORT's names for a provider, short or long. Throws for a name that is none.
void request_provider(Options& options, std::string_view name, const Settings& settings = {});

// DXGI's number for the adapter of an ID3D12CommandQueue. 0 for null.
int adapter_number_of(void* queue) noexcept;

// Throws unless the number is one of a policy.
Policy policy_of(int32_t number);

// Empty for the first device, which is the default.
Settings device_setting(int number);

// Takes the numbers of ORT's GraphOptimizationLevel.
OptimizationLevel optimization_level_of(int32_t number);

}  // namespace loadstone::ort_api
