#include "ort_api/run_options.h"

#include "base/platform/files.h"
#include "loadstone/tensor_file.h"
#include "ort_api/key_values.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

using LoraAdapter = std::vector<NamedTensor>;

void add_adapter_functions(Table& table) {
  table.add<Slot::CreateLoraAdapter>([](const std::filesystem::path& file, Allocator*) {
    try {
      return std::make_unique<LoraAdapter>(read_adapter(platform::open_file(file).bytes));
    } catch (const Error& error) {
      throw error.within(printable(platform::text_of_path(file)));
    }
  });
  table.add<Slot::CreateLoraAdapterFromArray>([](const std::byte* bytes, size_t size, Allocator*) {
    return std::make_unique<LoraAdapter>(read_adapter(array_of(bytes, size, "bytes of the adapter")));
  });
  table.release<Slot::ReleaseLoraAdapter, LoraAdapter>();
  table.add<Slot::RunOptionsAddActiveLoraAdapter>([](RunSettings& settings, const LoraAdapter& adapter) {
    for (const auto& [name, tensor] : adapter) settings.adapter_inputs.push_back({name, tensor});
  });
}

}  // namespace

void run_with(const SessionHandle& handle, const RunSettings* given,
              FunctionRef<void(const RunOptions&, const std::vector<NamedValue>&)> run) {
  const RunSettings defaults;
  const RunSettings& settings = given != nullptr ? *given : defaults;
  RunOptions options = {.cancel = &settings.terminate,
                        .stream = settings.stream,
                        .waits = settings.waits,
                        .provider_options = &settings.configuration};
  if (!handle.profile && !settings.profile_prefix) return run(options, settings.adapter_inputs);

  std::optional<ProfileRecorder> own_recorder;
  if (settings.profile_prefix) own_recorder.emplace(*settings.profile_prefix);
  Profile profile;
  const auto start = std::chrono::steady_clock::now();
  options.profile = &profile;
  run(options, settings.adapter_inputs);
  if (handle.profile) handle.profile->add(profile, start);
  if (!own_recorder) return;
  own_recorder->add(profile, start);
  own_recorder->finish();
}

void add_run_option_functions(Table& table) {
  table.add<Slot::CreateRunOptions>([] { return std::make_unique<RunSettings>(); });
  table.release<Slot::ReleaseRunOptions, RunSettings>();
  table.add<Slot::RunOptionsSetTerminate>([](RunSettings& settings) { settings.terminate = true; });
  table.add<Slot::RunOptionsUnsetTerminate>([](RunSettings& settings) { settings.terminate = false; });
  table.add<Slot::RunOptionsEnableProfiling>(
      [](RunSettings& settings, const std::filesystem::path& prefix) { settings.profile_prefix = prefix; });
  table.add<Slot::RunOptionsDisableProfiling>([](RunSettings& settings) { settings.profile_prefix.reset(); });

  table.add<Slot::RunOptionsSetRunLogSeverityLevel>(
      [](RunSettings& settings, int level) { settings.log_level = level; });
  table.add<Slot::RunOptionsGetRunLogSeverityLevel>([](const RunSettings& settings) { return settings.log_level; });
  table.add<Slot::RunOptionsSetRunLogVerbosityLevel>(
      [](RunSettings& settings, int level) { settings.log_verbosity = level; });
  table.add<Slot::RunOptionsGetRunLogVerbosityLevel>(
      [](const RunSettings& settings) { return settings.log_verbosity; });
  table.add<Slot::RunOptionsSetRunTag>(
      [](RunSettings& settings, const char* tag) { settings.tag = tag != nullptr ? tag : ""; });
  table.add<Slot::RunOptionsGetRunTag>([](const RunSettings& settings) { return settings.tag.c_str(); });
  table.add<Slot::AddRunConfigEntry>([](RunSettings& settings, std::string_view key, std::string_view value) {
    set_configuration(settings.configuration, key, value);
    if (key == "disable_synchronize_execution_providers") settings.waits = value != "1";
  });
  table.add<Slot::GetRunConfigEntry>(
      [](const RunSettings& settings, std::string_view key) { return find_setting(settings.configuration, key); });
  table.add<Slot::RunOptionsSetSyncStream>([](RunSettings& settings, Stream* stream) { settings.stream = stream; });
  add_adapter_functions(table);
}

}  // namespace loadstone::ort_api
