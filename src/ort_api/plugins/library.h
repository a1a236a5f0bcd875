// A loaded plug-in, and its factories of providers.
#pragma once

#include <deque>
#include <filesystem>
#include <list>

#include "ort_api/custom/domains.h"
#include "ort_api/custom/library.h"
#include "ort_api/devices.h"
#include "ort_api/plugins/memory.h"
#include "ort_api/status.h"

namespace loadstone::ort_api {

class PluginLibrary;

// An allocator of a plug-in's goes back to its factory.
struct ReleaseAllocator {
  EpFactory* factory;
  void operator()(Allocator* allocator) const;
};
using PluginAllocator = std::unique_ptr<Allocator, ReleaseAllocator>;

// OrtDeviceEpIncompatibilityDetails.
struct Incompatibility {
  uint32_t reasons = 0;
  int32_t code = 0;
  std::string notes;
};

// Safe to call from several threads.
class PluginFactory {
 public:
  // Asks it for its devices.
  PluginFactory(const PluginLibrary& library, EpFactory& functions);

  EpFactory& functions() const { return functions_; }
  const std::string& name() const { return name_; }
  // Keeps the plug-in loaded.
  std::shared_ptr<const void> holder() const;
  const std::vector<std::unique_ptr<ProviderDevice>>& devices() const { return devices_; }
  uint32_t vendor_id() const;
  bool has_streams() const;

  // Null if it is the host's memory, or not one of this factory's.
  const PluginMemory* memory_like(const MemoryInfo& info) const;
  // Null if there is none.
  Allocator* shared_allocator(const MemoryInfo& info) const;
  TransferImpl* shared_transfer() const { return transfer_.get(); }
  // Takes the place of the one for that memory, which stays valid.
  void create_shared_allocator(const MemoryInfo& info, const KeyValuePairs* options);

  // Each may be null.
  PluginAllocator make_allocator(const MemoryInfo& info, const KeyValuePairs* options) const;
  PluginObject<TransferImpl> make_transfer() const;
  std::unique_ptr<Stream> make_stream(const ProviderDevice& device, const KeyValuePairs* options) const;

  std::vector<std::shared_ptr<const DomainContent>> custom_domains() const;
  Compatibility compatibility_of(const std::string& info, std::span<const ProviderDevice* const> devices) const;
  Incompatibility incompatibility_of(const HardwareDevice& hardware) const;

 private:
  void list_devices();

  const PluginLibrary& library_;
  EpFactory& functions_;
  std::string name_;
  std::vector<std::unique_ptr<ProviderDevice>> devices_;
  std::deque<PluginMemory> memories_;
  mutable std::mutex mutex_;
  std::list<std::pair<const MemoryInfo*, PluginAllocator>> allocators_;  // The newest come first.
  PluginObject<TransferImpl> transfer_;
};

// Whatever uses the plug-in holds this, so it may be unregistered at any time.
class PluginLibrary : public std::enable_shared_from_this<PluginLibrary> {
 public:
  // `name` is the one that it is registered under.
  PluginLibrary(Library code, const std::string& name, const std::filesystem::path& path, Logger logger);

  const void* code() const { return code_.get(); }
  const std::filesystem::path& path() const { return path_; }
  const std::deque<PluginFactory>& factories() const { return factories_; }

 private:
  struct ReleaseFactory {
    ReleaseFactoryFunction release;
    void operator()(EpFactory* factory) const;
  };

  Library code_;
  std::filesystem::path path_;
  Logger logger_;
  std::vector<std::unique_ptr<EpFactory, ReleaseFactory>> made_;
  std::deque<PluginFactory> factories_;
};

// A text that one of a plug-in's functions gives about `object`. Empty for null.
template <class Struct>
std::string text_from(const char*(LOADSTONE_SYSTEM_CALL* function)(const Struct*), const Struct& object) {
  const char* text = function != nullptr ? call_client(function, &object) : nullptr;
  return text != nullptr ? text : "";
}

}  // namespace loadstone::ort_api
