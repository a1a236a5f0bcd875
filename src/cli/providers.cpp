#include "cli/providers.h"

#include "base/platform/path_text.h"
#include "ort_api/plugins/provider.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/plugins/selection.h"

namespace loadstone::cli {
namespace {

ort_api::Settings provider_settings(const Arguments& arguments) {
  ort_api::Settings settings;
  for (const std::string& option : arguments.provider_options) {
    const size_t equals = option.find('=');
    if (equals == 0 || equals == option.npos)
      throw UsageError(message("--provider-option is {}, but must be KEY=VALUE.", in_quotes(option)));
    settings[option.substr(0, equals)] = option.substr(equals + 1);
  }
  return settings;
}

// The library stays loaded until the process ends.
ort_api::DeviceHandle best_device_in(const std::string& library) {
  ort_api::PluginRegistry& registry = ort_api::PluginRegistry::lasting();
  const std::filesystem::path path = std::filesystem::absolute(platform::path_from_text(library));
  try {
    if (registry.plugin_devices().empty()) registry.add(platform::text_of_path(path.stem()), path, Logger());
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  for (const ort_api::ProviderDevice* device : ort_api::in_order_of_preference(registry.all_devices())) {
    if (device->plugin != nullptr) return ort_api::hold_device(*device);
  }
  throw UsageError(message("the plug-in {} finds no device that it can use on this machine.", in_quotes(library)));
}

}  // namespace

SessionOptions with_providers(SessionOptions options, const Arguments& arguments) {
  const ort_api::Settings settings = provider_settings(arguments);
  options.providers = {arguments.provider};
  if (arguments.provider_library.empty()) {
    options.provider_options[arguments.provider].insert(settings.begin(), settings.end());
    return options;
  }
  const ort_api::DeviceHandle device = best_device_in(arguments.provider_library);
  ort_api::Options for_plugin = {.engine = {.threads = options.threads}};
  ort_api::request_devices(for_plugin, {device}, settings);
  options.providers.insert(options.providers.begin(), device->provider);
  options.custom_providers[device->provider] = [device, for_plugin] {
    return ort_api::make_custom_provider(
        std::make_shared<ort_api::PluginInstance>(std::vector{device}, for_plugin, Logger()), false);
  };
  return options;
}

}  // namespace loadstone::cli
