#include "ort_api/sessions.h"

#include <charconv>

#include "base/platform/files.h"
#include "ort_api/custom/domains.h"
#include "ort_api/key_values.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

Logger session_logger(const Environment& environment, const Options& options) {
  LogTarget target = options.log_target.function != nullptr ? options.log_target : environment.log_target;
  target.id = options.log_target.id.empty() ? environment.log_target.id : options.log_target.id;
  return make_logger(options.log_level.value_or(environment.log_level), target);
}

size_t memory_limit_in(std::string_view text) {
  uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (error != std::errc() || end != text.data() + text.size())
    fail_argument("loadstone.memory_limit is {}, but must be a number of bytes.", in_quotes(text));
  return static_cast<size_t>(std::min<uint64_t>(bytes, SIZE_MAX));
}

SessionOptions engine_options(const Environment& environment, const Options& options, const Logger& logger) {
  SessionOptions engine = options.engine;
  if (options.uses_shared_threads) {
    engine.thread_pool = environment.shared_threads;
    engine.flush_denormals = environment.shared_threads_flush_denormals;
  }
  if (!engine.on_warning)
    engine.on_warning = [&logger](std::string_view text) { logger.write(LogLevel::Warning, text); };
  engine.cancel = options.cancel_loading.get();
  engine.custom_operators = custom_operators_of(options, logger);
  // ORT lets the caller free external initializers once the session exists.
  for (auto& [name, initializer] : engine.overrides.initializers) {
    if (initializer.required) initializer.tensor = initializer.tensor.clone();
  }
  const Settings& configuration = options.configuration;
  if (const char* flush = find_setting(configuration, "session.set_denormal_as_zero"))
    engine.flush_denormals |= std::string_view(flush) == "1";
  if (const char* folder = find_setting(configuration, "session.model_external_initializers_file_folder_path"))
    engine.overrides.external_folder = platform::path_from_text(folder);
  if (const char* limit = find_setting(configuration, "loadstone.memory_limit"))
    engine.memory_limit = memory_limit_in(limit);
  return engine;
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

ModelSource in_memory(const std::byte* bytes, size_t size) { return {{}, array_of(bytes, size, "bytes of the model")}; }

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

std::unique_ptr<SessionHandle> create_session(const Environment& environment, const ModelSource& source,
                                              const Options* given) {
  const Options defaults;
  const Options& options = given != nullptr ? *given : defaults;
  const Logger logger = session_logger(environment, options);
  const SessionOptions engine = engine_options(environment, options, logger);
  Session session = source.bytes ? Session::from_bytes(*source.bytes, engine) : Session(source.file, engine);
  const char* no_fallback = find_setting(options.configuration, "session.disable_cpu_ep_fallback");
  if (no_fallback != nullptr && std::string_view(no_fallback) == "1") require_gpu_alone(session);
  if (!options.saved_model.empty()) save_model(source, engine.overrides, session.metadata(), options.saved_model);
  std::unique_ptr<SessionHandle> handle(new SessionHandle{std::move(session)});
  if (options.profile_prefix) handle->profile = std::make_unique<SessionProfile>(*options.profile_prefix, logger);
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
        return create_session(environment, in_memory(bytes, size), options);
      });
  table.add<Slot::CreateSessionFromArrayWithPrepackedWeightsContainer>(
      [](const Environment& environment, const std::byte* bytes, size_t size, const Options* options, void*) {
        return create_session(environment, in_memory(bytes, size), options);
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
