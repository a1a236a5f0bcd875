#include "ort_api/sessions.h"

#include "base/platform/files.h"
#include "ort_api/assignment.h"
#include "ort_api/compilation.h"
#include "ort_api/configuration.h"
#include "ort_api/custom/domains.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/plugins/selection.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

Logger session_logger(const Environment& environment, const Options& options) {
  LogTarget target = options.log_target.function != nullptr ? options.log_target : environment.log_target;
  target.id = options.log_target.id.empty() ? environment.log_target.id : options.log_target.id;
  return make_logger(options.log_level.value_or(environment.log_level), target);
}

Configured configure(const Environment& environment, const Options& options, const Logger& logger) {
  Configured configured = {options.engine, {options.saved_model}};
  SessionOptions& engine = configured.engine;
  if (options.uses_shared_threads) {
    engine.thread_pool = environment.shared_threads;
    engine.flush_denormals = environment.shared_threads_flush_denormals;
  }
  if (!engine.on_warning)
    engine.on_warning = [&logger](std::string_view text) { logger.write(LogLevel::Warning, text); };
  engine.cancel = options.cancel_loading.get();
  // ORT lets the caller free external initializers once the session exists, and shares the others.
  for (auto& [name, initializer] : engine.overrides.initializers) initializer.shared = !initializer.required;
  apply_configuration(options.configuration, configured);
  add_custom_operators(options, logger, engine);
  return configured;
}

// Arithmetic on shapes is always the CPU's, and does not count.
void require_gpu_alone(const Session& session) {
  constexpr std::string_view kRule = "which session.disable_cpu_ep_fallback forbids";
  if (session.providers().size() == 1) fail(ErrorCode::Fail, "the model would run on the CPU, {}. Unset it.", kRule);
  for (const NodePlacement& node : session.placement().nodes) {
    if (node.site != NodePlacement::Site::Cpu) continue;
    fail(ErrorCode::Fail, "node {} ({}) would run on the CPU, {}: {}.", in_quotes(node.name), printable(node.op_type),
         kRule, node.reason);
  }
}

void describe_loading(const Session& session, const Logger& logger) {
  if (logger.least_level > LogLevel::Verbose) return;
  const auto say = [&](const std::string& text) { logger.write(LogLevel::Verbose, text); };
  for (const auto& [rewrite, count] : session.rewrite_counts()) {
    if (count > 0) say(message("rewrite {} applied {} {}.", rewrite, count, count == 1 ? "time" : "times"));
  }
  for (const NodePlacement& node : session.placement().nodes) {
    say(message("node {} ({}) is placed on {}{}{}.", in_quotes(node.name), printable(node.op_type),
                node.site == NodePlacement::Site::Device ? node.provider : "CPUExecutionProvider",
                node.reason.empty() ? "" : ": ", node.reason));
  }
  std::vector<std::string> counts;
  for (const auto& [name, count] : session.operator_counts())
    counts.push_back(message("{} {}", count, printable(name)));
  say(message("CPUExecutionProvider runs {}.", counts.empty() ? "no node" : join_words(counts)));
}

using PortList = const std::vector<ValueInfo>& (Session::*)() const;

const ValueInfo& port_at(const std::vector<ValueInfo>& ports, size_t index) {
  check_index(index, ports.size(), "entries in that list of the session");
  return ports[index];
}

template <PortList List, Slot Count, Slot Name, Slot Type>
void add_port_functions(Table& table) {
  table.add<Count>([](const SessionHandle& handle) { return (handle.session.*List)().size(); });
  table.add<Name>([](const SessionHandle& handle, size_t index, Allocator& allocator) {
    return copy_for_client(port_at((handle.session.*List)(), index).name, allocator);
  });
  table.add<Type>([](const SessionHandle& handle, size_t index) {
    return std::make_unique<ValueType>(port_at((handle.session.*List)(), index).type);
  });
}

}  // namespace

ModelSource ModelSource::in_memory(const std::byte* bytes, size_t size) {
  return {{}, array_of(bytes, size, "bytes of the model")};
}

SessionProfile::~SessionProfile() {
  try {
    try {
      finish();
    } catch (const std::exception& error) {
      logger_.write(LogLevel::Error, error.what());
    }
  } catch (...) {
    return;  // Logging needs memory too.
  }
}

int64_t SessionHandle::profile_start() const {
  if (!profile) return 0;
  return std::chrono::duration_cast<std::chrono::nanoseconds>(profile->start_time().time_since_epoch()).count();
}

std::string SessionHandle::end_profile() const { return profile ? platform::text_of_path(profile->finish()) : ""; }

void SessionHandle::set_dynamic_options(const Settings& options) const {
  for (const std::shared_ptr<PluginInstance>& plugin : plugins) plugin->set_dynamic_options(options);
}

std::unique_ptr<SessionHandle> create_session(const Environment& environment, const ModelSource& source,
                                              const Options* given) {
  std::optional<Options> own;
  if (given == nullptr) given = &own.emplace();
  if (may_select_devices(*given, *environment.plugins))
    given = &own.emplace(with_devices(*given, *environment.plugins, source));
  const Options& options = *given;
  const Logger logger = session_logger(environment, options);
  auto [engine, saving, forbids_cpu] = configure(environment, options, logger);
  if (!engine.on_compiled) engine.on_compiled = compiled_model_writer(options, source);
  std::vector<std::shared_ptr<PluginInstance>> plugins;
  add_plugin_providers(options, logger, engine, plugins);
  const auto start = std::chrono::steady_clock::now();
  Session session = source.bytes ? Session::from_bytes(*source.bytes, engine) : Session(source.file, engine);
  if (forbids_cpu) require_gpu_alone(session);
  describe_loading(session, logger);
  if (!saving.path.empty()) {
    source.bytes ? save_model_from_bytes(*source.bytes, engine, saving) : save_model(source.file, engine, saving);
  }
  std::unique_ptr<SessionHandle> handle(new SessionHandle{std::move(session)});
  handle->plugins = std::move(plugins);
  if (engine.records_placement) handle->assignment = std::make_shared<Assignment>(handle->session.placement());
  if (options.profile_prefix) {
    handle->profile = std::make_unique<SessionProfile>(*options.profile_prefix, logger);
    handle->profile->add_loading(start, handle->session.reading_time(), !source.bytes);
  }
  return handle;
}

void add_session_functions(Table& table) {
  using Path = const std::filesystem::path&;
  table.add<Slot::CreateSession>([](const Environment& environment, Path file, const Options* options) {
    return create_session(environment, {file}, options);
  });
  table.add<Slot::CreateSessionWithPrepackedWeightsContainer>(
      [](const Environment& environment, Path file, const Options* options, void*) {
        return create_session(environment, {file}, options);
      });
  table.add<Slot::CreateSessionFromArray>(
      [](const Environment& environment, const std::byte* bytes, size_t size, const Options* options) {
        return create_session(environment, ModelSource::in_memory(bytes, size), options);
      });
  table.add<Slot::CreateSessionFromArrayWithPrepackedWeightsContainer>(
      [](const Environment& environment, const std::byte* bytes, size_t size, const Options* options, void*) {
        return create_session(environment, ModelSource::in_memory(bytes, size), options);
      });
  table.release<Slot::ReleaseSession, SessionHandle>();

  add_port_functions<&Session::inputs, Slot::SessionGetInputCount, Slot::SessionGetInputName,
                     Slot::SessionGetInputTypeInfo>(table);
  add_port_functions<&Session::outputs, Slot::SessionGetOutputCount, Slot::SessionGetOutputName,
                     Slot::SessionGetOutputTypeInfo>(table);
  add_port_functions<&Session::overridable_inputs, Slot::SessionGetOverridableInitializerCount,
                     Slot::SessionGetOverridableInitializerName, Slot::SessionGetOverridableInitializerTypeInfo>(table);

  table.add<Slot::SessionEndProfiling>(
      [](SessionHandle& handle, Allocator& allocator) { return copy_for_client(handle.end_profile(), allocator); });
  table.add<Slot::SessionGetProfilingStartTimeNs>([](const SessionHandle& handle) { return handle.profile_start(); });
}

}  // namespace loadstone::ort_api
