// Sessions of a model that a client has built, or has added to.

#include "ort_api/editor/model_parts.h"
#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {

// What it takes to load the model again.
struct ModelDraft {
  Environment environment;
  Options options;  // With the additions so far.
  std::filesystem::path file;
  std::optional<std::vector<std::byte>> bytes;

  std::unique_ptr<SessionHandle> load(const Options& chosen) const {
    return create_session(environment, bytes ? ModelSource{{}, *bytes} : ModelSource{file}, &chosen);
  }

  // A session that only answers questions about the model, and shows that it is valid.
  std::unique_ptr<SessionHandle> preview(Options plain) const {
    plain.engine.optimization = OptimizationLevel::None;
    plain.engine.providers.clear();
    plain.engine.provider_options.clear();
    plain.selection = {};
    plain.configuration.erase("ep.context_enable");
    plain.configuration.erase("session.disable_cpu_ep_fallback");
    plain.profile_prefix.reset();
    plain.saved_model.clear();
    return load(plain);
  }
};

namespace {

std::unique_ptr<SessionHandle> begin_editing(const Environment& environment, const ModelSource& source,
                                             const Options* options) {
  const std::shared_ptr<ModelDraft> draft(
      new ModelDraft{{environment.log_level.load(), environment.log_target, environment.shared_threads,
                      environment.shared_threads_flush_denormals},
                     options != nullptr ? *options : Options(),
                     source.file});
  if (source.bytes) draft->bytes.emplace(source.bytes->begin(), source.bytes->end());
  std::unique_ptr<SessionHandle> handle = draft->preview(draft->options);
  handle->draft = draft;
  return handle;
}

ModelDraft& draft_of(const SessionHandle& handle) {
  if (!handle.draft) fail_argument("the session is not from CreateModelEditorSession, or has been finalized.");
  return *handle.draft;
}

}  // namespace

void add_model_editor_functions(Table& table) {
  table.add<Slot::CreateSessionFromModel>(
      [](const Environment& environment, const ModelHandle& model, const Options* given) {
        Options options = given != nullptr ? *given : Options();
        options.engine.overrides.additions = {model.addition()};
        return create_session(environment, ModelSource::in_memory(nullptr, 0), &options);
      });
  table.add<Slot::CreateModelEditorSession>(
      [](const Environment& environment, const std::filesystem::path& file, const Options* options) {
        return begin_editing(environment, {file}, options);
      });
  table.add<Slot::CreateModelEditorSessionFromArray>(
      [](const Environment& environment, const std::byte* bytes, size_t size, const Options* options) {
        return begin_editing(environment, ModelSource::in_memory(bytes, size), options);
      });
  table.add<Slot::SessionGetOpsetForDomain>([](const SessionHandle& handle, std::string_view domain) {
    const auto& opsets = handle.session.metadata().opsets;
    const auto found = opsets.find(std::string(domain.empty() ? "ai.onnx" : domain));
    if (found == opsets.end()) fail(ErrorCode::Fail, "the model does not use the domain {}.", in_quotes(domain));
    return found->second;
  });
  // After a failure, the session is as it was.
  table.add<Slot::ApplyModelToModelEditorSession>([](SessionHandle& handle, const ModelHandle& model) {
    ModelDraft& draft = draft_of(handle);
    Options options = draft.options;
    options.engine.overrides.additions.push_back(model.addition());
    handle.session = draft.preview(options)->session;
    draft.options = std::move(options);
  });
  // As in ORT, these options give only the providers.
  table.add<Slot::FinalizeModelEditorSession>([](SessionHandle& handle, const Options* given, void*) {
    const ModelDraft& draft = draft_of(handle);
    Options options = draft.options;
    if (given != nullptr) {
      options.engine.providers = given->engine.providers;
      options.engine.provider_options = given->engine.provider_options;
      options.devices = given->devices;
      for (const auto& [key, value] : given->configuration) {
        if (key.starts_with("ep.")) options.configuration[key] = value;
      }
    }
    const std::unique_ptr<SessionHandle> loaded = draft.load(options);
    handle.session = loaded->session;
    handle.profile = std::move(loaded->profile);
    handle.assignment = loaded->assignment;
    handle.plugins = loaded->plugins;
    handle.draft.reset();
  });
}

}  // namespace loadstone::ort_api
