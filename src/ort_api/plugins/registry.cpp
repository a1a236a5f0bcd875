#include "ort_api/plugins/registry.h"

#include "base/platform/path_text.h"
#include "base/strings.h"
#include "ort_api/environment.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

struct ProcessRegistry {
  std::mutex mutex;
  std::weak_ptr<PluginRegistry> registry;
};

// It is never destroyed, since an environment may be released while the process exits.
ProcessRegistry& process_registry() {
  alignas(ProcessRegistry) static std::byte room[sizeof(ProcessRegistry)];
  static auto* const kOne = new (room) ProcessRegistry;
  return *kOne;
}

void add_plugin_device_functions(Table& table) {
  table.add<Slot::CreateEpDevice>([](const EpFactory& factory, const HardwareDevice& hardware,
                                     const KeyValuePairs* metadata, const KeyValuePairs* options) {
    Settings described = pairs_in(metadata);
    described["version"] = text_from(since(23, factory, &EpFactory::release_number), factory);
    return new ProviderDevice{text_from(factory.name, factory), text_from(factory.vendor, factory), &hardware,
                              KeyValuePairs(std::move(described)), KeyValuePairs(pairs_in(options))};
  });
  table.release<Slot::ReleaseEpDevice, ProviderDevice>();
  table.add<Slot::EpDevice_AddAllocatorInfo>([](ProviderDevice& device, const MemoryInfo& info) {
    (info.device_memory_type == DeviceMemoryType::HostAccessible ? device.pinned_memory
     : info.allocator_type == AllocatorType::ReadOnly            ? device.weight_memory
                                                                 : device.memory) = &info;
  });

  table.add<Slot::GetHardwareDeviceEpIncompatibilityDetails>([](const Environment& environment,
                                                                std::string_view provider,
                                                                const HardwareDevice& hardware) {
    if (const auto factory = environment.plugins->find_factory(provider))
      return std::make_unique<Incompatibility>(factory->incompatibility_of(hardware));
    if (provider != cpu_device().provider)
      fail_argument("no registered plug-in has a provider named {}.", in_quotes(provider));
    constexpr uint32_t kOtherDevice = 2;
    return std::make_unique<Incompatibility>(Incompatibility{hardware.type != HardwareType::Cpu ? kOtherDevice : 0});
  });
  table.add<Slot::DeviceEpIncompatibilityDetails_SetDetails>(
      [](Incompatibility& details, uint32_t reasons, int32_t code, const char* notes) {
        details = {reasons, code, notes != nullptr ? notes : ""};
      });
  table.add<Slot::DeviceEpIncompatibilityDetails_GetReasonsBitmask>(
      [](const Incompatibility& details) { return details.reasons; });
  table.add<Slot::DeviceEpIncompatibilityDetails_GetErrorCode>(
      [](const Incompatibility& details) { return details.code; });
  table.add<Slot::DeviceEpIncompatibilityDetails_GetNotes>(
      [](const Incompatibility& details) { return details.notes.empty() ? nullptr : details.notes.c_str(); });
  table.release<Slot::ReleaseDeviceEpIncompatibilityDetails, Incompatibility>();
}

}  // namespace

std::shared_ptr<PluginRegistry> PluginRegistry::of_process() {
  ProcessRegistry& process = process_registry();
  const std::lock_guard lock(process.mutex);
  std::shared_ptr<PluginRegistry> shared = process.registry.lock();
  if (!shared) process.registry = shared = std::make_shared<PluginRegistry>();
  return shared;
}

PluginRegistry& PluginRegistry::lasting() {
  static const auto* const kHolder = new std::shared_ptr(of_process());
  return **kHolder;
}

std::shared_ptr<PluginRegistry> PluginRegistry::if_any() {
  const std::lock_guard lock(process_registry().mutex);
  return process_registry().registry.lock();
}

std::shared_ptr<PluginRegistry> shared_plugins() { return PluginRegistry::of_process(); }

void PluginRegistry::add(const std::string& name, const std::filesystem::path& path, const Logger& logger) {
  const std::lock_guard in_turn(adding_mutex_);
  if (const std::lock_guard lock(mutex_);
      std::ranges::count(registered_, name, &decltype(registered_)::value_type::first) > 0)
    fail(ErrorCode::Fail, "a library is already registered under {}. Unregister it, or choose another name.",
         in_quotes(name));
  const std::string file = platform::text_of_path(path);
  Library code = open_library(file);
  // Releasing a factory may tear down the library's global state, so one that is still in use comes back as it is.
  std::shared_ptr<const PluginLibrary> library = take_unregistered(code.get());
  try {
    // That is how a program that compiles for other hardware asks ONNX Runtime for devices which are not there.
    adds_virtual_devices_ = name.ends_with(".virtual");
    if (!library) library = std::make_shared<PluginLibrary>(std::move(code), name, path, logger);
    adds_virtual_devices_ = false;
  } catch (const Error& error) {
    adds_virtual_devices_ = false;
    throw error.within(printable(file));
  }
  const std::lock_guard lock(mutex_);
  registered_.emplace_back(name, library);
  devices_.clear();
}

std::shared_ptr<const PluginLibrary> PluginRegistry::take_unregistered(const void* code) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unregistered_, [](const auto& library) { return library.expired(); });
  for (auto earlier = unregistered_.begin(); earlier != unregistered_.end(); ++earlier) {
    if (auto in_use = earlier->lock(); in_use && in_use->code() == code) {
      unregistered_.erase(earlier);
      return in_use;
    }
  }
  return nullptr;
}

void PluginRegistry::remove(const std::string& name) {
  std::shared_ptr<const PluginLibrary> library;  // It is released after the lock.
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(registered_, name, &decltype(registered_)::value_type::first);
  if (found == registered_.end()) fail(ErrorCode::Fail, "no library is registered under {}.", in_quotes(name));
  library = found->second;
  unregistered_.push_back(library);
  registered_.erase(found);
  devices_.clear();
}

std::span<const ProviderDevice* const> PluginRegistry::all_devices() {
  const std::lock_guard lock(mutex_);
  if (devices_.empty()) {
    std::vector<const ProviderDevice*> all = built_in_devices();
    for (const DeviceHandle& device : plugin_devices()) all.push_back(device.get());
    devices_ = std::move(all);
  }
  return devices_;
}

std::vector<DeviceHandle> PluginRegistry::plugin_devices() const {
  const std::lock_guard lock(mutex_);
  std::vector<DeviceHandle> devices;
  for (const auto& [name, library] : registered_) {
    for (const PluginFactory& factory : library->factories()) {
      for (const std::unique_ptr<ProviderDevice>& device : factory.devices())
        devices.emplace_back(library, device.get());
    }
  }
  return devices;
}

DeviceHandle PluginRegistry::hold(const ProviderDevice* device) const {
  for (const DeviceHandle& known : plugin_devices()) {
    if (known.get() == device) return known;
  }
  if (has(built_in_devices(), device)) return hold_device(*device);
  fail_argument("the device is not among the listed ones. Its library may have been unregistered.");
}

std::shared_ptr<const PluginFactory> PluginRegistry::find_factory(std::string_view provider) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, library] : registered_) {
    for (const PluginFactory& factory : library->factories()) {
      if (factory.name() == provider) return {library, &factory};
    }
  }
  return nullptr;
}

// Until `visit` returns true.
template <class Visit>
void PluginRegistry::for_each_loaded_factory(const Visit& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, library] : registered_) {
    if (std::ranges::any_of(library->factories(), visit)) return;
  }
  for (const auto& unregistered : unregistered_) {
    if (const auto library = unregistered.lock(); library && std::ranges::any_of(library->factories(), visit)) return;
  }
}

std::shared_ptr<const PluginMemory> PluginRegistry::find_memory(const MemoryInfo& info) const {
  std::shared_ptr<const PluginMemory> found;
  for_each_loaded_factory([&](const PluginFactory& factory) {
    if (const PluginMemory* memory = factory.memory_like(info)) found = {factory.holder(), memory};
    return found != nullptr;
  });
  return found;
}

Allocator* PluginRegistry::find_allocator(const MemoryInfo& info) const {
  Allocator* found = nullptr;
  for_each_loaded_factory(
      [&](const PluginFactory& factory) { return (found = factory.shared_allocator(info)) != nullptr; });
  return found;
}

std::shared_ptr<const void> PluginRegistry::holder_of(Allocator& allocator) const {
  std::shared_ptr<const void> holder;
  for_each_loaded_factory([&](const PluginFactory& factory) {
    if (factory.shared_allocator(memory_of(allocator)) == &allocator) holder = factory.holder();
    return holder != nullptr;
  });
  return holder;
}

void PluginRegistry::configure(const Settings& entries) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, value] : entries) configuration_[key] = value;
}

Settings PluginRegistry::configuration() const {
  const std::lock_guard lock(mutex_);
  Settings entries = configuration_;
  if (adds_virtual_devices_) entries["allow_virtual_devices"] = "1";
  return entries;
}

DeviceHandle hold_device(const ProviderDevice& device) {
  return {device.plugin != nullptr ? device.plugin->holder() : nullptr, &device};
}

void add_plugin_registry_functions(Table& table) {
  table.add<Slot::RegisterExecutionProviderLibrary>(
      [](Environment& environment, std::string_view name, const std::filesystem::path& path) {
        environment.plugins->add(std::string(name), path, make_logger(environment.log_level, environment.log_target));
      });
  table.add<Slot::UnregisterExecutionProviderLibrary>(
      [](Environment& environment, std::string_view name) { environment.plugins->remove(std::string(name)); });
  table.add<Slot::GetEpDevices>([](const Environment& environment, const ProviderDevice* const*& devices) {
    const std::span<const ProviderDevice* const> all = environment.plugins->all_devices();
    devices = all.data();
    return all.size();
  });
  table.add<Slot::GetEnvConfigEntries>(
      [] { return std::make_unique<KeyValuePairs>(PluginRegistry::of_process()->configuration()); });
  add_plugin_device_functions(table);
}

}  // namespace loadstone::ort_api
