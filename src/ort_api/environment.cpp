#include "ort_api/environment.h"

#include "base/format.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {

struct ThreadingOptions {
  int threads = 0;
  bool flush_denormals = false;
};

namespace {

std::unique_ptr<Environment> make_environment(const EnvironmentOptions& options) {
  auto environment = std::make_unique<Environment>();
  environment->log_level = log_level_of(options.log_level);
  environment->log_target = {options.logging_function, options.logging_state,
                             options.log_id != nullptr ? options.log_id : ""};
  if (options.threading != nullptr) {
    environment->shared_threads = make_thread_pool(options.threading->threads);
    environment->shared_threads_flush_denormals = options.threading->flush_denormals;
  }
  environment->plugins->configure(pairs_in(options.configuration));
  return environment;
}

}  // namespace

LogLevel log_level_of(int32_t number) {
  if (number < 0 || number > static_cast<int32_t>(LogLevel::Fatal))
    fail_argument("the logging level is {}, and must be from 0 (verbose) to 4 (fatal).", number);
  return static_cast<LogLevel>(number);
}

Logger make_logger(LogLevel least_level, const LogTarget& target) {
  if (target.function == nullptr) return {least_level};
  return {least_level, [target](LogLevel level, std::string_view text) {
            notify_client(target.function, target.state, static_cast<int32_t>(level), "loadstone", target.id.c_str(),
                          "", std::string(text).c_str());
          }};
}

void add_environment_functions(Table& table) {
  table.add<Slot::CreateEnv>(
      [](int32_t level, const char* id) { return make_environment({.log_level = level, .log_id = id}); });
  table.add<Slot::CreateEnvWithCustomLogger>([](LoggingFunction function, void* state, int32_t level, const char* id) {
    return make_environment({kApiVersion, level, id, function, state});
  });
  table.add<Slot::CreateEnvWithGlobalThreadPools>([](int32_t level, const char* id, const ThreadingOptions& threading) {
    return make_environment({.log_level = level, .log_id = id, .threading = &threading});
  });
  table.add<Slot::CreateEnvWithCustomLoggerAndGlobalThreadPools>(
      [](LoggingFunction function, void* state, int32_t level, const char* id, const ThreadingOptions& threading) {
        return make_environment({kApiVersion, level, id, function, state, &threading});
      });
  table.add<Slot::CreateEnvWithOptions>([](const EnvironmentOptions& options) { return make_environment(options); });
  table.release<Slot::ReleaseEnv, Environment>();
  table.add<Slot::UpdateEnvWithCustomLogLevel>(
      [](Environment& environment, int32_t level) { environment.log_level = log_level_of(level); });
  table.ignore<Slot::EnableTelemetryEvents, Slot::DisableTelemetryEvents, Slot::SetLanguageProjection>();

  table.add<Slot::CreateThreadingOptions>([] { return std::make_unique<ThreadingOptions>(); });
  table.release<Slot::ReleaseThreadingOptions, ThreadingOptions>();
  table.add<Slot::SetGlobalIntraOpNumThreads>(
      [](ThreadingOptions& options, int threads) { options.threads = std::max(threads, 0); });
  table.add<Slot::SetGlobalDenormalAsZero>([](ThreadingOptions& options) { options.flush_denormals = true; });
  table.ignore<Slot::SetGlobalInterOpNumThreads, Slot::SetGlobalSpinControl, Slot::SetGlobalIntraOpThreadAffinity,
               Slot::SetGlobalCustomCreateThreadFn, Slot::SetGlobalCustomThreadCreationOptions,
               Slot::SetGlobalCustomJoinThreadFn>();

  table.add<Slot::Logger_LogMessage>([](const Logger& logger, int32_t level, std::string_view text,
                                        const PathCharacter*, int,
                                        const char*) { logger.write(log_level_of(level), text); });
  table.add<Slot::Logger_GetLoggingSeverityLevel>([](const Logger& logger) { return logger.least_level; });
}

}  // namespace loadstone::ort_api
