#include "ort_api/compilation.h"

#include <bit>

#include "base/platform/path_text.h"
#include "ort_api/editor/model_parts.h"
#include "ort_api/key_values.h"
#include "ort_api/plugins/initializer_location.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

using WriteFunction = Status*(LOADSTONE_SYSTEM_CALL*)(void* state, const void* bytes, size_t size);
using LocateFunction = Status*(LOADSTONE_SYSTEM_CALL*)(void* state, const char* name, const ValueHandle* value,
                                                       const InitializerLocation* original, InitializerLocation** made);

std::filesystem::path path_beside(const ModelSource& source) {
  if (source.bytes)
    fail_argument("the model was given as bytes, so the compiled one needs a path or another place to go.");
  std::filesystem::path path = source.file;
  if (path.extension() == ".onnx") path.replace_extension();
  return path += "_ctx.onnx";
}

void refuse_existing(const std::filesystem::path& path) {
  if (std::error_code absent; std::filesystem::exists(platform::system_path(path), absent))
    fail(ErrorCode::Fail, "the compiled model would replace {}. Remove that, or name another file.",
         in_quotes(platform::text_of_path(path)));
}

// Plug-ins write there before we do.
void make_folder_for(const std::filesystem::path& model) {
  std::error_code reported_by_the_write;
  if (!model.empty())
    std::filesystem::create_directories(platform::system_path(model).parent_path(), reported_by_the_write);
}

// A block of the client's, which gets its content only once everything has succeeded.
struct OutputBuffer {
  Allocator* allocator;
  void** memory;
  size_t* size;
};

// OrtModelCompilationOptions.
struct CompilationOptions {
  Options options;
  Compilation compilation;
  const ModelHandle* built = nullptr;
  std::optional<OutputBuffer> model_buffer;
  std::optional<OutputBuffer> data_buffer;

  void choose_source(ModelSource source, const ModelHandle* model = nullptr) {
    compilation.source = std::move(source);
    built = model;
  }

  void clear_model_target() {
    compilation.saving.path.clear();
    compilation.saving.write_model = nullptr;
    model_buffer.reset();
  }

  void choose_data_target(const std::filesystem::path& file, size_t least_bytes,
                          std::optional<OutputBuffer> buffer = {}) {
    compilation.saving.data_file = platform::text_of_path(file.lexically_normal());
    compilation.saving.least_external_bytes = least_bytes;
    compilation.place_weight = nullptr;
    data_buffer = buffer;
  }
};

void compile_for_client(const Environment& environment, const CompilationOptions& given) {
  Options options = given.options;
  Compilation compilation = given.compilation;
  if (given.built != nullptr) options.engine.overrides.additions = {given.built->addition()};
  if (!compilation.source.bytes && compilation.source.file.empty()) fail_argument("no model was given to compile.");
  std::string model;
  std::string data;
  if (given.model_buffer) compilation.saving.write_model = [&](std::string_view piece) { model += piece; };
  if (given.data_buffer) compilation.saving.write_data = [&](std::string_view piece) { data += piece; };
  compile_model(environment, std::move(options), std::move(compilation));

  std::optional<ClientMemory> memories[2];
  void* blocks[2] = {};
  const std::pair<const std::optional<OutputBuffer>&, const std::string&> outputs[] = {{given.model_buffer, model},
                                                                                       {given.data_buffer, data}};
  for (size_t i = 0; i < 2; ++i) {
    const auto& [buffer, content] = outputs[i];
    if (buffer)
      std::ranges::copy(
          content, static_cast<char*>(blocks[i] = memories[i].emplace(*buffer->allocator).array<char>(content.size())));
  }
  for (size_t i = 0; i < 2; ++i) {
    const auto& [buffer, content] = outputs[i];
    if (!buffer) continue;
    memories[i]->hand_over();
    *buffer->memory = blocks[i];
    *buffer->size = content.size();
  }
}

void add_compilation_source_functions(Table& table) {
  table.add<Slot::ModelCompilationOptions_SetInputModelPath>(
      [](CompilationOptions& own, const std::filesystem::path& file) { own.choose_source({file}); });
  table.add<Slot::ModelCompilationOptions_SetInputModelFromBuffer>(
      [](CompilationOptions& own, const std::byte* bytes, size_t size) {
        own.choose_source(ModelSource::in_memory(bytes, size));
      });
  table.add<Slot::ModelCompilationOptions_SetInputModel>([](CompilationOptions& own, const ModelHandle& model) {
    own.choose_source(ModelSource::in_memory(nullptr, 0), &model);
  });
}

void add_compilation_target_functions(Table& table) {
  using Path = const std::filesystem::path&;
  table.add<Slot::ModelCompilationOptions_SetOutputModelPath>([](CompilationOptions& own, Path file) {
    own.clear_model_target();
    own.compilation.saving.path = file;
  });
  table.add<Slot::ModelCompilationOptions_SetOutputModelBuffer>(
      [](CompilationOptions& own, Allocator& allocator, void*& memory, size_t& size) {
        own.clear_model_target();
        own.model_buffer = {&allocator, &memory, &size};
      });
  table.add<Slot::ModelCompilationOptions_SetOutputModelWriteFunc>(
      [](CompilationOptions& own, WriteFunction write, void* state) {
        if (write == nullptr) fail_argument("the function that writes the model is null.");
        own.clear_model_target();
        own.compilation.saving.write_model = [=](std::string_view piece) {
          if (!piece.empty()) call_checked(write, state, static_cast<const void*>(piece.data()), piece.size());
        };
      });

  table.add<Slot::ModelCompilationOptions_SetOutputModelExternalInitializersFile>(
      [](CompilationOptions& own, Path file, size_t least_bytes) { own.choose_data_target(file, least_bytes); });
  table.add<Slot::ModelCompilationOptions_SetOutputModelExternalInitializersBuffer>(
      [](CompilationOptions& own, Path name, size_t least_bytes, Allocator& allocator, void*& memory, size_t& size) {
        if (name.empty()) fail_argument("the external data needs a name.");
        require_host_memory(memory_of(allocator));
        own.choose_data_target(name, least_bytes, OutputBuffer{&allocator, &memory, &size});
      });
  table.add<Slot::ModelCompilationOptions_SetOutputModelExternalInitializersAlignment>(
      [](CompilationOptions& own, size_t alignment, size_t least_bytes) {
        if (std::popcount(alignment) > 1)
          fail_argument("the alignment is {}, and must be 0 or a power of two.", alignment);
        own.compilation.saving.alignment = alignment;
        own.compilation.saving.least_aligned_bytes = least_bytes;
      });
  table.add<Slot::ModelCompilationOptions_SetOutputModelGetInitializerLocationFunc>(
      [](CompilationOptions& own, LocateFunction locate, void* state) {
        if (locate == nullptr) fail_argument("the function that places initializers is null.");
        own.choose_data_target({}, 0);
        own.compilation.place_weight = [=](const std::string& name, const Tensor& weight,
                                           const std::optional<ExternalLocation>& original) {
          const ValueHandle value = {weight};
          const std::optional<InitializerLocation> was(original);
          InitializerLocation* made = nullptr;
          call_checked(locate, state, name.c_str(), &value, was ? &*was : nullptr, &made);
          const std::unique_ptr<InitializerLocation> owner(made);
          return made != nullptr ? std::optional<ExternalLocation>(*made) : std::nullopt;
        };
      });
}

}  // namespace

void compile_model(const Environment& environment, Options options, Compilation compilation) {
  SaveOptions& saving = compilation.saving;
  if (saving.path.empty() && !saving.write_model) saving.path = path_beside(compilation.source);
  if ((compilation.flags & Compilation::kKeepsExistingFile) != 0 && !saving.write_model) refuse_existing(saving.path);
  // Plug-ins put their own files beside the one that this entry names.
  Settings& entries = options.configuration;
  if (!saving.path.empty()) entries["ep.context_file_path"] = platform::text_of_path(saving.path);
  if (saving.path.empty() && entries.contains("ep.context_file_path"))
    saving.path = platform::path_from_text(entries["ep.context_file_path"]);
  make_folder_for(saving.path);
  // A model names its data relative to itself. One that goes to no file is taken to lie beside its data.
  if (const std::filesystem::path data = platform::path_from_text(saving.data_file); data.is_absolute()) {
    if (saving.path.empty()) saving.path = std::filesystem::path(data) += ".onnx";
    saving.data_file =
        platform::text_of_path(data.lexically_relative(std::filesystem::absolute(saving.path).parent_path()));
  }
  entries["ep.context_enable"] = entries["session.compile_only"] = "1";
  entries["session.disable_model_compile"] = "0";
  options.saved_model.clear();
  options.profile_prefix.reset();
  options.engine.on_compiled = [&](const CompiledModel& model) {
    if ((compilation.flags & Compilation::kNeedsCompiledNodes) != 0 && model.compiled_node_count() == 0)
      fail(ErrorCode::Fail, "no provider has compiled any of its nodes. Ask for one that compiles.");
    if (compilation.place_weight) {
      saving.place_weight = [&](const std::string& name, const Tensor& weight) {
        return compilation.place_weight(name, weight, model.original_location(name));
      };
    }
    model.save(saving);
  };
  create_session(environment, compilation.source, &options);
}

std::function<void(const CompiledModel&)> compiled_model_writer(const Options& options, const ModelSource& source) {
  const Settings& configuration = options.configuration;
  const auto entry = [&](std::string_view key) {
    const char* value = find_setting(configuration, key);
    return std::string(value != nullptr ? value : "");
  };
  if (entry("ep.context_enable") != "1" || options.devices.empty()) return nullptr;
  const std::string file = entry("ep.context_file_path");
  const std::filesystem::path path = file.empty() ? path_beside(source) : platform::path_from_text(file);
  // Compiling would already replace the files that an earlier model needs.
  refuse_existing(path);
  make_folder_for(path);
  return [path, data = entry("ep.context_model_external_initializers_file_name")](const CompiledModel& model) {
    if (model.compiled_node_count() > 0) model.save({path, data, 0});
  };
}

void add_compilation_functions(Table& table) {
  table.add<Slot::CreateModelCompilationOptionsFromSessionOptions>([](const Environment&, const Options& options) {
    auto own = std::make_unique<CompilationOptions>(CompilationOptions{options});
    own->options.engine.optimization = OptimizationLevel::None;
    own->compilation.saving.least_aligned_bytes = size_t{1} << 20;
    own->compilation.saving.alignment = 4096;
    return own;
  });
  table.release<Slot::ReleaseModelCompilationOptions, CompilationOptions>();
  table.add<Slot::CompileModel>(
      [](const Environment& environment, const CompilationOptions& own) { compile_for_client(environment, own); });
  table.add<Slot::ModelCompilationOptions_SetFlags>(
      [](CompilationOptions& own, uint32_t flags) { own.compilation.flags = flags; });
  table.add<Slot::ModelCompilationOptions_SetGraphOptimizationLevel>(
      [](CompilationOptions& own, int32_t level) { own.options.engine.optimization = optimization_level_of(level); });
  table.add<Slot::ModelCompilationOptions_SetEpContextEmbedMode>([](CompilationOptions& own, bool embeds) {
    own.options.configuration["ep.context_embed_mode"] = embeds ? "1" : "0";
  });
  table.add<Slot::ModelCompilationOptions_SetWeightlessEnabled>([](CompilationOptions& own, bool is_on) {
    own.options.configuration["ep.enable_weightless"] = is_on ? "1" : "0";
  });
  table.add<Slot::ModelCompilationOptions_SetEpContextBinaryInformation>(
      [](CompilationOptions& own, const std::filesystem::path& folder, const std::filesystem::path& name) {
        if (folder.empty() || name.empty()) fail_argument("the compiled data needs a folder and the model's name.");
        own.options.configuration["ep.context_file_path"] = platform::text_of_path(folder / name);
      });
  table.add<Slot::ModelCompilationOptions_SetEpContextDataWriteFunc>(
      [](CompilationOptions& own, void* write, void* state) {
        own.options.context.write = write;
        own.options.context.write_state = write != nullptr ? state : nullptr;
      });
  add_compilation_source_functions(table);
  add_compilation_target_functions(table);
}

}  // namespace loadstone::ort_api
