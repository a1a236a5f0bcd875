#include "devices.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "interpreter.h"
#include "loadstone/inspect.h"
#include "ort_api/plugins/compiled_models.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/plugins/selection.h"
#include "values.h"

namespace loadstone::python {
namespace {

using ort_api::ProviderDevice;

ort_api::PluginRegistry& registry() { return ort_api::PluginRegistry::lasting(); }

nb::dict encode_settings(const ort_api::Settings& settings) {
  nb::dict encoded;
  for (const auto& [key, value] : settings) encoded[to_python_text(key)] = to_python_text(value);
  return encoded;
}

nb::tuple encode_hardware(const ort_api::HardwareDevice& hardware) {
  return nb::make_tuple(static_cast<int>(hardware.type), to_python_text(hardware.vendor), hardware.vendor_id,
                        hardware.device_id, encode_settings(hardware.metadata.pairs()));
}

nb::object encode_memory(const ort_api::MemoryInfo* memory) {
  if (memory == nullptr) return nb::none();
  return nb::make_tuple(to_python_text(memory->name.data()), static_cast<int>(memory->device_type), memory->vendor_id,
                        memory->device_id, static_cast<int>(memory->device_memory_type));
}

// Another thread may unregister a plug-in meanwhile, so each device is held.
std::vector<ort_api::DeviceHandle> listed_devices() {
  std::vector<ort_api::DeviceHandle> all;
  for (const ProviderDevice* device : ort_api::built_in_devices()) all.push_back(ort_api::hold_device(*device));
  std::ranges::move(registry().plugin_devices(), std::back_inserter(all));
  return all;
}

// A device is named by its place in the list.
ort_api::DeviceHandle device_at(size_t place) {
  const auto all = listed_devices();
  ort_api::check_index(place, all.size(), "devices");
  return all[place];
}

ort_api::DeviceChooser chooser_for(nb::handle function) {
  return [function](const std::vector<const ProviderDevice*>& devices, const ort_api::Settings& model) {
    const nb::gil_scoped_acquire locked;
    nb::list offered;
    for (const ProviderDevice* device : devices) offered.append(encode_device(*device));
    std::vector<const ProviderDevice*> chosen;
    for (const nb::handle place : function(offered, encode_settings(model)))
      chosen.push_back(devices.at(nb::cast<size_t>(place)));
    return chosen;
  };
}

void define_compatibility(nb::module_& module) {
  module.def("compatibility", [](const std::vector<size_t>& places, nb::handle info) {
    std::vector<const ProviderDevice*> devices(places.size());
    std::ranges::transform(places, devices.begin(), [](size_t place) { return device_at(place).get(); });
    return static_cast<int>(ort_api::compatibility_with(devices, from_python_text(info)));
  });
  module.def("compatibility_info", [](nb::handle model, nb::handle provider) -> nb::object {
    const ModelMetadata metadata = nb::isinstance<nb::bytes>(model)
                                       ? read_metadata_from_bytes(bytes_of(nb::borrow<nb::bytes>(model)))
                                       : read_metadata(nb::cast<std::filesystem::path>(model));
    const auto found = metadata.properties.find(ort_api::compatibility_key_of(from_python_text(provider)));
    return found != metadata.properties.end() ? nb::object(to_python_text(found->second)) : nb::none();
  });
}

}  // namespace

nb::tuple encode_device(const ProviderDevice& device) {
  return nb::make_tuple(
      to_python_text(device.provider), to_python_text(device.vendor), encode_settings(device.metadata.pairs()),
      encode_settings(device.options.pairs()), encode_hardware(*device.hardware),
      encode_memory(device.memory_of_type(ort_api::DeviceMemoryType::Default)), encode_memory(device.pinned_memory));
}

void choose_devices(nb::handle request, ort_api::Options& options) {
  for (const auto& [key, places] : nb::cast<nb::dict>(request["devices"])) {
    const std::string name = from_python_text(key);
    std::vector<ort_api::DeviceHandle> own = registry().plugin_devices();
    std::erase_if(own, [&](const ort_api::DeviceHandle& device) { return device->provider != name; });
    // The name is then one of ours, or unknown.
    if (own.empty() || !options.engine.provider_options.contains(name)) continue;
    std::vector<ort_api::DeviceHandle> chosen;
    for (const size_t place : nb::cast<std::vector<size_t>>(places)) {
      ort_api::check_index(place, own.size(), "devices of that provider");
      chosen.push_back(own[place]);
    }
    const auto& settings = options.engine.provider_options[name];
    ort_api::request_devices(options, std::move(chosen), {settings.begin(), settings.end()});
  }
  const nb::object selection = request["selection"];
  if (nb::isinstance<nb::int_>(selection)) {
    options.selection = ort_api::policy_of(nb::cast<int32_t>(selection));
  } else if (!selection.is_none()) {
    options.selection = chooser_for(selection);
  }
}

std::shared_ptr<const Device> find_plugin_memory(std::string_view name, int64_t number, int64_t vendor) {
  for (const ort_api::DeviceHandle& device : registry().plugin_devices()) {
    const ort_api::PluginMemory* memory =
        device->memory != nullptr ? device->plugin->memory_like(*device->memory) : nullptr;
    if (memory == nullptr || memory->number() != number) continue;
    if (memory->type() == name || (name == "webgpu" && memory->type().starts_with("WebGPU")) ||
        device->memory->vendor_id == vendor)
      return memory->device();
  }
  return nullptr;
}

void define_devices(nb::module_& module) {
  module.def("register_plugin", [](nb::handle name, const std::filesystem::path& path, int32_t log_level) {
    const std::string text = from_python_text(name);
    const Logger logger = ort_api::make_logger(ort_api::log_level_of(log_level), python_log_target(text));
    const nb::gil_scoped_release unlocked;
    registry().add(text, path, logger);
  });
  module.def("unregister_plugin", [](nb::handle name) {
    const std::string text = from_python_text(name);
    const nb::gil_scoped_release unlocked;
    registry().remove(text);
  });
  module.def("provider_devices", [] {
    nb::list devices;
    for (const ort_api::DeviceHandle& device : listed_devices()) devices.append(encode_device(*device));
    return devices;
  });
  module.def("plugin_providers", [] {
    nb::list names;
    for (const ort_api::DeviceHandle& device : registry().plugin_devices())
      names.append(to_python_text(device->provider));
    return names;
  });
  module.def("hardware_devices", [] {
    nb::list devices;
    for (const ort_api::HardwareDevice* hardware : ort_api::all_hardware()) devices.append(encode_hardware(*hardware));
    return devices;
  });
  nb::class_<Stream>(module, "Stream")
      .def_static("on_device", [](size_t place) { return device_at(place)->make_stream(nullptr); })
      .def("handle", [](const Stream& stream) { return reinterpret_cast<uintptr_t>(stream.handle()); });
  define_compatibility(module);
}

}  // namespace loadstone::python
