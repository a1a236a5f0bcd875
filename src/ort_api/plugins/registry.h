// src/ort_api/plugins hosts vendors' providers through ONNX Runtime's plug-in interface.
//
// The registry holds the loaded libraries (library.h). selection.h turns a session's requests into instances of their
// providers (instance.h), each of which is a CustomProvider to the engine (provider.h). That shows the plug-in views of
// the graph (graph_view.h), has it compile groups of nodes (claims.h) or finds its kernels (kernel_registry.h), and
// runs those in turn (partition.h).
#pragma once

#include "ort_api/plugins/library.h"

namespace loadstone::ort_api {

// The plug-ins of the process, which all environments share, as in ONNX Runtime. Safe to call from several threads.
class PluginRegistry {
 public:
  // It ends with its last holder, and the plug-ins are then unregistered.
  static std::shared_ptr<PluginRegistry> of_process();
  // The same one, held for good: a plug-in that is unloaded while the process exits may outlive its own libraries.
  static PluginRegistry& lasting();
  // Null if nothing holds one.
  static std::shared_ptr<PluginRegistry> if_any();

  // If the library does not load, the error has doctor's diagnosis.
  void add(const std::string& name, const std::filesystem::path& path, const Logger& logger);
  // Sessions and values that use it keep it loaded.
  void remove(const std::string& name);

  // Ours, and then the plug-ins'. The list is valid until the next change. It starts CUDA.
  std::span<const ProviderDevice* const> all_devices();
  std::vector<DeviceHandle> plugin_devices() const;
  // Throws unless it is one of all_devices().
  DeviceHandle hold(const ProviderDevice* device) const;
  // Null if no plug-in has a provider of this name.
  std::shared_ptr<const PluginFactory> find_factory(std::string_view provider) const;

  // Null if no plug-in has such memory. Those that are unregistered but still in use count too.
  std::shared_ptr<const PluginMemory> find_memory(const MemoryInfo& info) const;
  Allocator* find_allocator(const MemoryInfo& info) const;
  // Keeps the plug-in loaded that shares this allocator. Null if none does.
  std::shared_ptr<const void> holder_of(Allocator& allocator) const;

  // The entries that environments were created with.
  void configure(const Settings& entries);
  Settings configuration() const;

 private:
  template <class Visit>
  void for_each_loaded_factory(const Visit& visit) const;

  std::shared_ptr<const PluginLibrary> take_unregistered(const void* code);

  // Only this one is held while a plug-in starts, since that may call back, or wait for the program's logger.
  std::mutex adding_mutex_;
  std::atomic<bool> adds_virtual_devices_ = false;
  mutable std::recursive_mutex mutex_;
  std::vector<std::pair<std::string, std::shared_ptr<const PluginLibrary>>> registered_;
  std::vector<std::weak_ptr<const PluginLibrary>> unregistered_;
  std::vector<const ProviderDevice*> devices_;  // Empty until it is asked for.
  Settings configuration_;
};

DeviceHandle hold_device(const ProviderDevice& device);

}  // namespace loadstone::ort_api
