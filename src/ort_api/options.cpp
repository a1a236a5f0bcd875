#include "ort_api/options.h"

#include "base/platform/files.h"
#include "ort_api/key_values.h"
#include "ort_api/table.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

int64_t checked_dimension(std::string_view name, int64_t size) {
  if (size < 0) fail_argument("the dimension {} cannot have the size {}.", in_quotes(name), size);
  return size;
}

void add_initializers(Options& options, std::span<const char* const> names, std::span<const ValueHandle* const> values,
                      bool required) {
  std::map<std::string, ModelOverrides::Initializer> added;
  for (size_t i = 0; i < names.size(); ++i) {
    if (options.engine.overrides.initializers.contains(names[i]) ||
        !added.insert({names[i], {values[i]->on_host(), required}}).second) {
      fail_argument("the initializer {} is given twice. Give it once.", in_quotes(names[i]));
    }
  }
  options.engine.overrides.initializers.merge(added);
}

void add_override_functions(Table& table) {
  table.add<Slot::AddFreeDimensionOverride>([](Options& options, std::string_view denotation, int64_t size) {
    options.engine.overrides.denoted_dimensions[std::string(denotation)] = checked_dimension(denotation, size);
  });
  table.add<Slot::AddFreeDimensionOverrideByName>([](Options& options, std::string_view name, int64_t size) {
    options.engine.overrides.named_dimensions[std::string(name)] = checked_dimension(name, size);
  });
  table.add<Slot::AddInitializer>([](Options& options, const char& name, const ValueHandle& value) {
    add_initializers(options, std::array{&name}, std::array{&value}, false);
  });
  table.add<Slot::AddExternalInitializers>(
      [](Options& options, const char* const* names, const ValueHandle* const* values, size_t count) {
        add_initializers(options, pointers_of(names, count, "names"), pointers_of(values, count, "initializers"), true);
      });
  table.add<Slot::AddExternalInitializersFromFilesInMemory>([](Options& options, const PathCharacter* const* names,
                                                               const std::byte* const* files, const size_t* sizes,
                                                               size_t count) {
    pointers_of(names, count, "file names");
    pointers_of(files, count, "files");
    array_of(sizes, count, "file lengths");
    for (size_t i = 0; i < count; ++i)
      options.engine.overrides.external_files[platform::text_of_path(names[i])] = {files[i], sizes[i]};
  });
}

void add_configuration_functions(Table& table) {
  table.add<Slot::AddSessionConfigEntry>([](Options& options, std::string_view key, std::string_view value) {
    set_configuration(options.configuration, key, value);
  });
  table.add<Slot::HasSessionConfigEntry>(
      [](const Options& options, std::string_view key) { return options.configuration.contains(key); });
  table.add<Slot::GetSessionConfigEntry>([](const Options& options, std::string_view key, char* buffer, size_t& size) {
    const char* value = find_setting(options.configuration, key);
    if (value == nullptr) fail_argument("the session options have no configuration entry {}.", in_quotes(key));
    copy_to_buffer(value, buffer, size);
  });
  table.add<Slot::GetSessionOptionsConfigEntries>(
      [](const Options& options) { return std::make_unique<KeyValuePairs>(options.configuration); });
}

void add_reporting_functions(Table& table) {
  table.add<Slot::SetSessionLogId>([](Options& options, std::string_view id) { options.log_target.id = id; });
  table.add<Slot::SetSessionLogSeverityLevel>([](Options& options, int32_t level) {
    options.log_level = level == -1 ? std::nullopt : std::optional(log_level_of(level));
  });
  table.add<Slot::SetUserLoggingFunction>([](Options& options, LoggingFunction function, void* state) {
    options.log_target.function = function;
    options.log_target.state = state;
  });
  table.ignore<Slot::SetSessionLogVerbosityLevel>();
  table.add<Slot::EnableProfiling>(
      [](Options& options, const std::filesystem::path& prefix) { options.profile_prefix = prefix; });
  table.add<Slot::DisableProfiling>([](Options& options) { options.profile_prefix.reset(); });
}

}  // namespace

OptimizationLevel optimization_level_of(int32_t number) {
  if (number == 0) return OptimizationLevel::None;
  if (number == 1) return OptimizationLevel::Basic;
  if (number == 2 || number == 3 || number == 99) return OptimizationLevel::All;
  fail_argument("the graph optimization level is {}, and must be 0, 1, 2, 3 or 99.", number);
}

Policy policy_of(int32_t number) {
  if (number < 0 || number > static_cast<int32_t>(Policy::MinPower))
    fail_argument("the policy for devices is {}, and must be from 0 to 6.", number);
  return static_cast<Policy>(number);
}

void add_option_functions(Table& table) {
  table.add<Slot::CreateSessionOptions>([] { return std::make_unique<Options>(); });
  table.add<Slot::CloneSessionOptions>([](const Options& options) {
    auto clone = std::make_unique<Options>(options);
    clone->cancel_loading = std::make_shared<std::atomic<bool>>(options.cancel_loading->load());
    return clone;
  });
  table.release<Slot::ReleaseSessionOptions, Options>();

  table.add<Slot::SetSessionGraphOptimizationLevel>(
      [](Options& options, int32_t level) { options.engine.optimization = optimization_level_of(level); });
  table.add<Slot::SetOptimizedModelFilePath>(
      [](Options& options, const std::filesystem::path& path) { options.saved_model = path; });
  table.add<Slot::SessionOptionsSetLoadCancellationFlag>(
      [](Options& options, bool cancel) { *options.cancel_loading = cancel; });

  table.add<Slot::SetIntraOpNumThreads>(
      [](Options& options, int threads) { options.engine.threads = std::max(threads, 0); });
  table.add<Slot::DisablePerSessionThreads>([](Options& options) { options.uses_shared_threads = true; });
  table.ignore<Slot::SetInterOpNumThreads, Slot::SessionOptionsSetCustomCreateThreadFn,
               Slot::SessionOptionsSetCustomThreadCreationOptions, Slot::SessionOptionsSetCustomJoinThreadFn>();

  table.add<Slot::SetSessionExecutionMode>([](Options& options, int32_t mode) {
    if (mode != 0 && mode != 1) fail_argument("the execution mode is {}, and must be 0 or 1.", mode);
    options.execution_mode = mode;
  });
  table.add<Slot::GetSessionExecutionMode>([](const Options& options) { return options.execution_mode; });
  table.add<Slot::EnableMemPattern>([](Options& options) { options.memory_pattern = true; });
  table.add<Slot::DisableMemPattern>([](Options& options) { options.memory_pattern = false; });
  table.add<Slot::GetMemPatternEnabled>([](const Options& options) { return options.memory_pattern; });
  table.ignore<Slot::EnableCpuMemArena, Slot::DisableCpuMemArena, Slot::SetDeterministicCompute>();

  add_override_functions(table);
  add_configuration_functions(table);
  add_reporting_functions(table);
}

}  // namespace loadstone::ort_api
