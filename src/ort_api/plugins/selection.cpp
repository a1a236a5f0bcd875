#include "ort_api/plugins/selection.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "loadstone/inspect.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/plugins/compiled_models.h"
#include "ort_api/plugins/provider.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

constexpr std::string_view kTensorRtRequests = "TensorrtExecutionProvider|NvTensorRTRTXExecutionProvider";
constexpr std::string_view kStandInSuffix = " for TensorRT";

std::string metadata_value(const HardwareDevice& hardware, std::string_view key) {
  const char* value = find_setting(hardware.metadata.pairs(), key);
  return value != nullptr ? value : "";
}

std::vector<const ProviderDevice*> devices_for(Policy policy, PluginRegistry& registry) {
  const bool wants_gpu = policy == Policy::PreferGpu || policy == Policy::MaxPerformance;
  const bool wants_npu = policy == Policy::PreferNpu || policy == Policy::MaxEfficiency || policy == Policy::MinPower;
  // Only a GPU is worth starting CUDA for.
  std::vector<const ProviderDevice*> all = wants_gpu ? built_in_devices() : std::vector{&cpu_device()};
  const std::vector<DeviceHandle> of_plugins = registry.plugin_devices();
  for (const DeviceHandle& device : of_plugins) all.push_back(device.get());
  all = in_order_of_preference(all);
  std::vector<const ProviderDevice*> chosen;
  for (const HardwareType type : {wants_npu   ? HardwareType::Npu
                                  : wants_gpu ? HardwareType::Gpu
                                              : HardwareType::Cpu,
                                  HardwareType::Cpu}) {
    const auto first =
        std::ranges::find(all, type, [](const ProviderDevice* device) { return device->hardware->type; });
    if (first != all.end() && !has(chosen, *first)) chosen.push_back(*first);
  }
  return chosen;
}

Settings metadata_for_selection(const Options& options, const ModelSource& source) {
  if (source.bytes && source.bytes->empty() && !options.engine.overrides.additions.empty()) return {};
  const ModelMetadata model = source.bytes ? read_metadata_from_bytes(*source.bytes) : read_metadata(source.file);
  Settings entries(model.properties.begin(), model.properties.end());
  entries.merge(Settings{{"producer_name", model.producer_name},
                         {"producer_version", model.producer_version},
                         {"domain", model.domain},
                         {"model_version", std::to_string(model.version)},
                         {"doc_string", model.description},
                         {"graph_name", model.graph_name},
                         {"graph_description", model.graph_description}});
  return entries;
}

void follow_policy(Options& options, PluginRegistry& registry, const ModelSource& model) {
  const auto* chooser = std::get_if<DeviceChooser>(&options.selection);
  const std::vector<const ProviderDevice*> chosen =
      chooser != nullptr
          ? (*chooser)(in_order_of_preference(registry.all_devices()), metadata_for_selection(options, model))
          : devices_for(std::get<Policy>(options.selection), registry);
  if (chosen.empty() || chosen.size() > kMostChosenDevices)
    fail(ErrorCode::Fail, "the selection function chose {} devices, and must choose from 1 to {}.", chosen.size(),
         kMostChosenDevices);
  std::vector<std::vector<DeviceHandle>> by_provider;
  for (const ProviderDevice* one : chosen) {
    DeviceHandle device = registry.hold(one);
    const auto same =
        std::ranges::find(by_provider, one->provider, [](const auto& group) { return group[0]->provider; });
    (same != by_provider.end() ? *same : by_provider.emplace_back()).push_back(std::move(device));
  }
  for (std::vector<DeviceHandle>& devices : by_provider) request_devices(options, std::move(devices), {});
}

// The one whose option or metadata device_id is the request's, or else the one at that place.
DeviceHandle device_numbered(const std::vector<DeviceHandle>& devices, const Settings& settings) {
  const char* given = find_setting(settings, "device_id");
  for (size_t i = 0; i < devices.size(); ++i) {
    const char* own = find_setting(devices[i]->options.pairs(), "device_id");
    if (own == nullptr) own = find_setting(devices[i]->metadata.pairs(), "device_id");
    if ((own != nullptr ? own : std::to_string(i)) == (given != nullptr ? given : "0")) return devices[i];
  }
  return nullptr;
}

void set_plugin_options(Options& options, const ProviderDevice& device, const Settings& settings) {
  const std::string prefix = option_prefix_of(device.provider);
  for (const auto& [key, value] : device.options.pairs()) options.configuration.try_emplace(prefix + key, value);
  for (const auto& [key, value] : settings) options.configuration[prefix + key] = value;
}

// Our CUDA provider keeps the request, and so takes what the plug-in leaves, or everything if that cannot be created.
// Of the options for ONNX Runtime's TensorRT provider, the plug-in shares only the device and the stream.
void serve_tensorrt(Options& options, size_t place, const std::vector<DeviceHandle>& registered) {
  const std::string request = options.engine.providers[place];
  std::vector<DeviceHandle> devices;
  std::ranges::copy_if(registered, std::back_inserter(devices), [](const DeviceHandle& device) {
    return matches(device->provider, kTensorRtRequests) ||
           (device->plugin->vendor_id() == kNvidia &&
            contains(lower_case(device->metadata.pairs().at("library_path")), "tensorrt"));
  });
  const auto& given = options.engine.provider_options[request];
  Settings settings(given.begin(), given.end());
  const DeviceHandle device = device_numbered(devices, settings);
  const std::string name = device ? device->provider + std::string(kStandInSuffix) : "";
  if (!device || options.devices.contains(name)) return;
  std::erase_if(settings, [](const auto& entry) { return entry.first.starts_with("trt_"); });
  // The device has the number among its own options if the plug-in wants it. TensorRT-RTX refuses it.
  settings.erase("device_id");
  if (settings.contains("user_compute_stream")) settings["has_user_compute_stream"] = "1";
  set_plugin_options(options, *device, settings);
  options.devices[name] = {device};
  options.engine.providers.insert(options.engine.providers.begin() + static_cast<ptrdiff_t>(place), name);
}

void serve_by_name(Options& options, const std::string& request, const std::vector<DeviceHandle>& registered) {
  std::vector<DeviceHandle> devices;
  std::ranges::copy_if(registered, std::back_inserter(devices), [&](const DeviceHandle& device) {
    return device->provider == request || device->provider == full_provider_name(request);
  });
  if (devices.empty()) return;
  const auto& given = options.engine.provider_options[request];
  Settings settings(given.begin(), given.end());
  const DeviceHandle device = device_numbered(devices, settings);
  if (!device && settings.contains("device_id"))
    fail_argument("{} has no device {}.", printable(request), in_quotes(settings.at("device_id")));
  settings.erase("device_id");
  set_plugin_options(options, *(options.devices[request] = {device ? device : devices[0]})[0], settings);
}

DeviceChooser chooser_for(SelectionFunction function, void* state) {
  return [function, state](std::vector<const ProviderDevice*> devices, const Settings& model) {
    const KeyValuePairs of_model(model);
    const KeyValuePairs of_runtime;
    std::vector<const ProviderDevice*> chosen(kMostChosenDevices);
    size_t count = 0;
    call_checked(function, devices.data(), devices.size(), &of_model, &of_runtime, chosen.data(), chosen.size(), &count,
                 state);
    chosen.resize(std::min(count, kMostChosenDevices + 1));
    return chosen;
  };
}

}  // namespace

std::vector<const ProviderDevice*> in_order_of_preference(std::span<const ProviderDevice* const> devices) {
  std::vector<const ProviderDevice*> sorted(devices.begin(), devices.end());
  std::ranges::stable_sort(sorted, {}, [](const ProviderDevice* device) {
    const HardwareDevice& hardware = *device->hardware;
    const bool is_makers =
        device->plugin != nullptr && (hardware.vendor == device->vendor ||
                                      (hardware.vendor_id != 0 && hardware.vendor_id == device->plugin->vendor_id()));
    const bool is_discrete = metadata_value(hardware, "Discrete") == "1" || hardware.vendor_id == kNvidia;
    return std::tuple(-static_cast<int>(hardware.type), !is_discrete, !is_makers, device == &cpu_device());
  });
  return sorted;
}

void request_devices(Options& options, std::vector<DeviceHandle> devices, const Settings& settings) {
  if (devices.empty()) fail_argument("no device was given. Take one from the list of devices.");
  const ProviderDevice& first = *devices[0];
  for (const DeviceHandle& device : devices) {
    if (device->provider != first.provider || device->plugin != first.plugin)
      fail_argument("the devices must be those of one provider, but are of {} and {}.", in_quotes(first.provider),
                    in_quotes(device->provider));
  }
  if (first.plugin == nullptr) {
    Settings all = first.options.pairs();
    all.insert(settings.begin(), settings.end());
    return request_provider(options, first.provider, all);
  }
  for (const DeviceHandle& device : devices) set_plugin_options(options, *device, settings);
  add_once(options.engine.providers, first.provider);
  options.devices.try_emplace(first.provider, std::move(devices));
}

bool may_select_devices(const Options& options, const PluginRegistry& registry) {
  if (options.engine.providers.empty()) return options.selection.index() > 0;
  return !options.devices.empty() || !registry.plugin_devices().empty();
}

Options with_devices(Options options, PluginRegistry& registry, const ModelSource& model) {
  if (options.engine.providers.empty()) follow_policy(options, registry, model);
  const std::vector<DeviceHandle> registered = registry.plugin_devices();
  for (size_t place = options.engine.providers.size(); place-- > 0;) {
    const std::string request = options.engine.providers[place];
    if (options.devices.contains(request)) continue;
    if (matches(full_provider_name(request).value_or(""), kTensorRtRequests)) {
      serve_tensorrt(options, place, registered);
    } else {
      serve_by_name(options, request, registered);
    }
  }
  for (const auto& [name, devices] : options.devices) {
    if (devices[0]->memory != nullptr && !is_host_memory(*devices[0]->memory)) continue;
    for (const auto& domain : devices[0]->plugin->custom_domains()) options.domains.push_back(domain);
    options.libraries.push_back(std::const_pointer_cast<void>(devices[0]->plugin->holder()));
  }
  return options;
}

void add_plugin_providers(const Options& options, const Logger& logger, SessionOptions& engine,
                          std::vector<std::shared_ptr<PluginInstance>>& created) {
  for (const auto& entry : options.devices) {
    engine.custom_providers[entry.first] = [&]() -> std::shared_ptr<CustomProvider> {
      const auto& [name, devices] = entry;
      try {
        const auto plugin = std::make_shared<PluginInstance>(devices, options, logger);
        require_context_support(*plugin, options);
        return make_custom_provider(created.emplace_back(plugin), engine.on_compiled != nullptr);
      } catch (const Error& error) {
        if (!name.ends_with(kStandInSuffix)) throw error.within(printable(name));
        engine.on_warning(message("{} cannot be used: {}. So Loadstone serves the request for TensorRT.",
                                  in_quotes(devices[0]->provider), trim(error.what(), ".")));
        return nullptr;
      }
    };
  }
}

void add_selection_functions(Table& table) {
  table.add<Slot::SessionOptionsAppendExecutionProvider_V2>(
      [](Options& options, const Environment& environment, const ProviderDevice* const* given, size_t count,
         const char* const* keys, const char* const* values, size_t setting_count) {
        std::vector<DeviceHandle> devices;
        for (const ProviderDevice* device : pointers_of(given, count, "devices"))
          devices.push_back(environment.plugins->hold(device));
        request_devices(options, std::move(devices), settings_of(keys, values, setting_count));
      });
  table.add<Slot::SessionOptionsSetEpSelectionPolicy>(
      [](Options& options, int32_t policy) { options.selection = policy_of(policy); });
  table.add<Slot::SessionOptionsSetEpSelectionPolicyDelegate>(
      [](Options& options, SelectionFunction function, void* state) {
        options.selection = {};
        if (function != nullptr) options.selection = chooser_for(function, state);
      });
  table.add<Slot::SetEpDynamicOptions>(
      [](const SessionHandle& handle, const char* const* keys, const char* const* values, size_t count) {
        handle.set_dynamic_options(settings_of(keys, values, count));
      });
}

}  // namespace loadstone::ort_api
