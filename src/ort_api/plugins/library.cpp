#include "ort_api/plugins/library.h"

#include "base/platform/dynamic_library.h"
#include "base/platform/path_text.h"
#include "ort_api/api.h"

namespace loadstone::ort_api {
namespace {

// The first version whose providers can take nodes.
constexpr uint32_t kOldestPluginVersion = 23;

}  // namespace

void ReleaseAllocator::operator()(Allocator* allocator) const {
  if (factory->release_allocator != nullptr) notify_client(factory->release_allocator, factory, allocator);
}

PluginFactory::PluginFactory(const PluginLibrary& library, EpFactory& functions)
    : library_(library), functions_(functions) {
  if (functions.version < kOldestPluginVersion) {
    fail(ErrorCode::Fail, "it is for version {} of the plug-in interface, and must be for {} or later.",
         functions.version, kOldestPluginVersion);
  }
  name_ = text_from(functions.name, functions);
  if (name_.empty() || functions.supported_devices == nullptr || functions.create_ep == nullptr ||
      functions.release_ep == nullptr)
    fail(ErrorCode::Fail, "its factory lacks a name, GetSupportedDevices, CreateEp or ReleaseEp.");
  list_devices();
  for (const std::unique_ptr<ProviderDevice>& device : devices_) {
    for (const MemoryInfo* info : {device->memory, device->pinned_memory}) {
      if (info == nullptr || shared_allocator(*info) != nullptr) continue;
      if (!is_host_memory(*info) && memory_like(*info) == nullptr) memories_.emplace_back(*this, *info, name_);
      create_shared_allocator(*info, nullptr);
    }
  }
  transfer_ = make_transfer();
}

void PluginFactory::list_devices() {
  std::array<ProviderDevice*, 16> made{};
  devices_.reserve(made.size());
  size_t count = 0;
  Status* status = call_client(functions_.supported_devices, &functions_, all_hardware().data(), all_hardware().size(),
                               made.data(), made.size(), &count);
  for (ProviderDevice* device : std::span(made).first(std::min(count, made.size()))) {
    if (device != nullptr) devices_.emplace_back(device);
  }
  throw_if_failed(status);
  for (const std::unique_ptr<ProviderDevice>& device : devices_) {
    device->plugin = this;
    device->metadata.set("library_path", platform::text_of_path(library_.path()));
  }
}

std::shared_ptr<const void> PluginFactory::holder() const { return library_.shared_from_this(); }

uint32_t PluginFactory::vendor_id() const {
  return functions_.vendor_id != nullptr ? call_client(functions_.vendor_id, &functions_) : 0;
}

bool PluginFactory::has_streams() const {
  return functions_.has_streams != nullptr && call_client(functions_.has_streams, &functions_);
}

const PluginMemory* PluginFactory::memory_like(const MemoryInfo& info) const {
  const auto found =
      std::ranges::find_if(memories_, [&](const PluginMemory& one) { return is_same_memory(one.info(), info); });
  return found != memories_.end() ? &*found : nullptr;
}

Allocator* PluginFactory::shared_allocator(const MemoryInfo& info) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [served, allocator] : allocators_) {
    if (is_same_memory(*served, info)) return allocator.get();
  }
  return nullptr;
}

void PluginFactory::create_shared_allocator(const MemoryInfo& info, const KeyValuePairs* options) {
  PluginAllocator made = make_allocator(info, options);
  const std::lock_guard lock(mutex_);
  if (made) allocators_.emplace_front(&info, std::move(made));
}

PluginAllocator PluginFactory::make_allocator(const MemoryInfo& info, const KeyValuePairs* options) const {
  Allocator* made = nullptr;
  if (functions_.create_allocator != nullptr)
    call_checked(functions_.create_allocator, &functions_, &info, options, &made);
  return {made, {&functions_}};
}

PluginObject<TransferImpl> PluginFactory::make_transfer() const {
  TransferImpl* made = nullptr;
  if (functions_.create_transfer != nullptr) call_checked(functions_.create_transfer, &functions_, &made);
  return PluginObject<TransferImpl>(made);
}

std::unique_ptr<Stream> PluginFactory::make_stream(const ProviderDevice& device, const KeyValuePairs* options) const {
  const PluginMemory* memory = device.memory != nullptr ? memory_like(*device.memory) : nullptr;
  StreamImpl* made = nullptr;
  if (memory != nullptr && functions_.create_stream != nullptr && has_streams())
    call_checked(functions_.create_stream, &functions_, device.memory, options, &made);
  if (made == nullptr) fail(ErrorCode::NotImplemented, "{} has no streams on this device.", in_quotes(name_));
  return std::make_unique<PluginStream>(made, *memory, shared_transfer(), holder());
}

std::vector<std::shared_ptr<const DomainContent>> PluginFactory::custom_domains() const {
  const auto count_domains = since(24, functions_, &EpFactory::count_domains);
  if (count_domains == nullptr || functions_.get_domains == nullptr) return {};
  size_t count = 0;
  call_checked(count_domains, &functions_, &count);
  std::vector<Domain*> domains(count);
  if (count > 0) call_checked(functions_.get_domains, &functions_, domains.data(), count);
  std::vector<std::shared_ptr<const DomainContent>> contents;
  for (const Domain* domain : domains) {
    if (domain != nullptr) contents.push_back(domain->content);
  }
  return contents;
}

Compatibility PluginFactory::compatibility_of(const std::string& info,
                                              std::span<const ProviderDevice* const> devices) const {
  Compatibility answer = Compatibility::NotApplicable;
  std::vector<const HardwareDevice*> hardware;
  for (const ProviderDevice* device : devices) hardware.push_back(device->hardware);
  if (functions_.check_compatibility != nullptr)
    call_checked(functions_.check_compatibility, &functions_, hardware.data(), hardware.size(), info.c_str(), &answer);
  return answer;
}

Incompatibility PluginFactory::incompatibility_of(const HardwareDevice& hardware) const {
  Incompatibility details;
  if (const auto explain = since(24, functions_, &EpFactory::explain_incompatibility))
    call_checked(explain, &functions_, &hardware, &details);
  return details;
}

void PluginLibrary::ReleaseFactory::operator()(EpFactory* factory) const { notify_client(release, factory); }

PluginLibrary::PluginLibrary(Library code, const std::string& name, const std::filesystem::path& path, Logger logger)
    : code_(std::move(code)), path_(path), logger_(std::move(logger)) {
  const auto create =
      reinterpret_cast<CreateFactoriesFunction>(platform::find_symbol(code_.get(), "CreateEpFactories"));
  const auto release = reinterpret_cast<ReleaseFactoryFunction>(platform::find_symbol(code_.get(), "ReleaseEpFactory"));
  if (create == nullptr || release == nullptr) {
    fail(ErrorCode::Fail, "it exports no {}, so it is not a provider's plug-in.",
         create == nullptr ? "CreateEpFactories" : "ReleaseEpFactory");
  }
  std::array<EpFactory*, 8> factories{};
  made_.reserve(factories.size());
  size_t count = 0;
  call_checked(create, name.c_str(), api_base(), &logger_, factories.data(), factories.size(), &count);
  for (EpFactory* factory : std::span(factories).first(std::min(count, factories.size()))) {
    if (factory != nullptr) made_.emplace_back(factory, ReleaseFactory{release});
  }
  for (const auto& factory : made_) factories_.emplace_back(*this, *factory);
}

}  // namespace loadstone::ort_api
