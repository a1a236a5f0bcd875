#include "ort_api/plugins/compiled_models.h"

#include "base/platform/links.h"
#include "base/platform/path_text.h"
#include "base/strings.h"
#include "loadstone/inspect.h"
#include "ort_api/plugins/node_kernels.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

bool is_compiled_node(const NodeDescription& node) {
  return node.op_type == "EPContext" && node.domain == "com.microsoft";
}

bool is_on(const Settings& configuration, std::string_view key) {
  const char* value = find_setting(configuration, key);
  return value != nullptr && std::string_view(value) == "1";
}

template <class T>
const T* scalar_attribute(const NodeDescription& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  const Tensor* value = found != node.attributes.end() ? &found->second.value : nullptr;
  return value != nullptr && value->type() == kElementTypeOf<T> && value->size() == 1 ? value->data<T>() : nullptr;
}

// In a cache such as Hugging Face's, the model and its files are links into one other folder. Backslashes count as
// separators everywhere, since plug-ins differ in that.
bool lies_with(const std::filesystem::path& model, const std::string& given) {
  const std::string name = replace_all(given, "\\", "/");
  if (platform::stays_within(model.parent_path(), name)) return true;
  const std::filesystem::path relative = platform::path_from_text(name);
  std::error_code error;
  const std::filesystem::path real_model = std::filesystem::canonical(model, error);
  return !error && !relative.has_root_path() && !contains(name, "..") &&
         std::filesystem::canonical(model.parent_path() / relative, error).parent_path() == real_model.parent_path();
}

void check_context_files(const GraphDescription& graph, const std::filesystem::path& model) {
  for (const NodeDescription& node : graph.nodes) {
    for (const GraphDescription& subgraph : node.subgraphs) check_context_files(subgraph, model);
    if (!is_compiled_node(node)) continue;
    const auto* embeds = scalar_attribute<int64_t>(node, "embed_mode");
    for (const char* attribute : {"ep_cache_context", "onnx_model_filename"}) {
      const auto* name = scalar_attribute<std::string>(node, attribute);
      const bool is_content = attribute == std::string_view("ep_cache_context") && (embeds == nullptr || *embeds == 1);
      if (name == nullptr || is_content || lies_with(model, *name)) continue;
      fail(ErrorCode::InvalidGraph,
           "{} names the file {}, which lies outside the model's folder. Put it beside the model, and compile again.",
           name_node(node), in_quotes(*name));
    }
  }
}

char* compatibility_info_in(const ModelMetadata& metadata, std::string_view provider, Allocator& allocator) {
  const auto found = metadata.properties.find(compatibility_key_of(provider));
  return found != metadata.properties.end() ? copy_for_client(found->second, allocator) : nullptr;
}

}  // namespace

std::string compatibility_key_of(std::string_view provider) { return message("ep_compatibility_info.{}", provider); }

void check_compiled_model(const ModelDescription& model, const PluginInstance& plugin) {
  const KernelHost& host = *plugin.host();
  const char* named = find_setting(host.configuration, "ep.context_file_path");
  check_context_files(model.graph,
                      model.path.empty() && named != nullptr ? platform::path_from_text(named) : model.path);

  const auto info = model.metadata.properties.find(compatibility_key_of(plugin.name()));
  if (info == model.metadata.properties.end()) return;
  const Compatibility answer = plugin.factory().compatibility_of(info->second, plugin.devices());
  if (answer != Compatibility::Unsupported && answer != Compatibility::PrefersRecompilation) return;
  const bool runs = answer == Compatibility::PrefersRecompilation;
  const std::string text = message(
      "it was compiled for another device or release, {}, and version {} of the plug-in {} on this device. Compile it "
      "again from the original model.",
      in_quotes(info->second), plugin.main_device().metadata.pairs().at("version"),
      runs ? "runs it poorly" : "cannot run it");
  if (!runs || is_on(host.configuration, "session.fail_on_suboptimal_compiled_model"))
    fail(ErrorCode::Fail, "{}", text);
  host.logger.write(LogLevel::Warning, message("{}: {}", printable(plugin.name()), text));
}

void require_allowed_to_compile(const GraphDescription& group, const Settings& configuration) {
  const auto plain = std::ranges::find_if_not(group.nodes, is_compiled_node);
  if (plain == group.nodes.end() || !is_on(configuration, "session.disable_model_compile")) return;
  fail(ErrorCode::NeedsCompilation,
       "{} is not compiled, and session.disable_model_compile forbids that. Compile the model first.",
       name_node(*plain));
}

void require_context_support(const PluginInstance& plugin, const Options& options) {
  const Ep& ep = plugin.ep();
  if (ep.compile == nullptr) return;
  if (is_on(options.configuration, "ep.enable_weightless")) {
    int32_t scope = 0;
    if (const auto ask = since(29, ep, &Ep::weightless_support)) call_checked(ask, &ep, &scope);
    if (scope == 0) fail(ErrorCode::NotImplemented, "it cannot compile a model without its weights.");
  }
  const uint32_t needed = (options.context.read != nullptr ? 1U : 0U) | (options.context.write != nullptr ? 2U : 0U);
  uint32_t offered = 0;
  if (const auto ask = since(31, ep, &Ep::context_callback_support); ask != nullptr && needed != 0)
    call_checked(ask, &ep, &offered);
  if ((needed & ~offered) != 0)
    fail(ErrorCode::NotImplemented, "it cannot {} its compiled data through the program's function.",
         (needed & ~offered & 1U) != 0 ? "read" : "write");
}

Compatibility compatibility_with(std::span<const ProviderDevice* const> devices, const std::string& info) {
  if (devices.empty()) fail_argument("no device was given.");
  for (const ProviderDevice* device : devices) {
    if (device->provider != devices[0]->provider) fail_argument("the devices must be those of one provider.");
  }
  return devices[0]->plugin != nullptr ? devices[0]->plugin->compatibility_of(info, devices)
                                       : Compatibility::NotApplicable;
}

void add_compiled_model_functions(Table& table) {
  table.add<Slot::GetModelCompatibilityForEpDevices>(
      [](const ProviderDevice* const* devices, size_t count, std::string_view info) {
        return compatibility_with(pointers_of(devices, count, "devices"), std::string(info));
      });
  table.add<Slot::GetCompatibilityInfoFromModel>(
      [](const std::filesystem::path& model, std::string_view provider, Allocator& allocator) {
        return compatibility_info_in(read_metadata(model), provider, allocator);
      });
  table.add<Slot::GetCompatibilityInfoFromModelBytes>(
      [](const std::byte* bytes, size_t size, std::string_view provider, Allocator& allocator) {
        return compatibility_info_in(read_metadata_from_bytes(array_of(bytes, size, "bytes of the model")), provider,
                                     allocator);
      });

  table.add<Slot::SessionOptionsSetWeightlessSourceModelBuffer>(
      [](Options& options, const std::byte* bytes, size_t size) {
        options.weightless_source = array_of(bytes, size, "bytes of the model");
      });
  table.add<Slot::SessionOptionsGetWeightlessSourceModelBuffer>([](const Options& options, const std::byte*& bytes) {
    bytes = options.weightless_source.data();
    return options.weightless_source.size();
  });
  table.add<Slot::SessionOptionsSetEpContextDataReadFunc>([](Options& options, void* read, void* state) {
    options.context.read = read;
    options.context.read_state = read != nullptr ? state : nullptr;
  });
  table.add<Slot::SessionOptionsGetEpContextConfig>(
      [](const Options& options) { return std::make_unique<ContextCallbacks>(options.context); });
  table.release<Slot::ReleaseEpContextConfig, ContextCallbacks>();
  table.add<Slot::EpContextConfigGetEpContextDataReadFunc>([](const ContextCallbacks& callbacks, void*& read) {
    read = callbacks.read;
    return callbacks.read_state;
  });
  table.add<Slot::EpContextConfigGetEpContextDataWriteFunc>([](const ContextCallbacks& callbacks, void*& write) {
    write = callbacks.write;
    return callbacks.write_state;
  });
}

}  // namespace loadstone::ort_api
