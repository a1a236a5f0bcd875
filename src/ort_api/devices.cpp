#include "ort_api/devices.h"

#include "base/device.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/plugins/instance.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

const MemoryInfo* memory_on(const SessionHandle& handle, const Device* device) {
  return provider_device_of(handle, device)->memory_of_type(DeviceMemoryType::Default);
}

template <Slot Which, bool IsForInputs, auto Describe>
void add_port_query(Table& table) {
  using Entry = std::invoke_result_t<decltype(Describe), const SessionHandle&, const Device*>;
  table.add<Which>([](const SessionHandle& handle, Entry* entries, size_t room) {
    const Session& session = handle.session;
    const std::vector<ValueInfo>& ports = IsForInputs ? session.inputs() : session.outputs();
    if (room != ports.size()) fail_argument("there is room for {} entries, but there are {}.", room, ports.size());
    std::ranges::transform(ports, array_of(entries, room, "entries").begin(), [&](const ValueInfo& port) {
      return Describe(handle, IsForInputs ? session.device_of_input(port.name) : session.device_of_output(port.name));
    });
  });
}

}  // namespace

const MemoryInfo* ProviderDevice::memory_of_type(DeviceMemoryType type) const {
  if (type != DeviceMemoryType::Default) return pinned_memory;
  return memory != nullptr ? memory : &kHostMemory;
}

std::unique_ptr<Stream> ProviderDevice::make_stream(const KeyValuePairs* stream_options) const {
  if (plugin != nullptr) return plugin->make_stream(*this, stream_options);
  if (memory == nullptr)
    fail(ErrorCode::NotImplemented, "the CPU has no streams. Take a GPU from the list of devices.");
  return open_cuda_device(memory->device_id)->make_stream();
}

const ProviderDevice& cpu_device() {
  static const auto* const kCpu = new ProviderDevice{"CPUExecutionProvider", "Loadstone", &cpu_hardware()};
  return *kCpu;
}

const std::vector<const ProviderDevice*>& built_in_devices() {
  static const auto* const kAll = [] {
    auto* all = new std::vector{&cpu_device()};
    for (const HardwareDevice* gpu : cuda_hardware()) {
      all->push_back(new ProviderDevice{.provider = "CUDAExecutionProvider",
                                        .vendor = "Loadstone",
                                        .hardware = gpu,
                                        .options = KeyValuePairs({{"device_id", std::to_string(gpu->device_id)}}),
                                        .memory = new MemoryInfo(cuda_memory_info(gpu->device_id, false)),
                                        .pinned_memory = new MemoryInfo(cuda_memory_info(gpu->device_id, true))});
    }
    return all;
  }();
  return *kAll;
}

const ProviderDevice* provider_device_of(const SessionHandle& handle, const Device* device) {
  if (!has_addresses(device)) return &cpu_device();
  for (const std::shared_ptr<PluginInstance>& plugin : handle.plugins) {
    if (plugin->device().get() == device) return &plugin->main_device();
  }
  return *std::ranges::find_if(built_in_devices(), [&](const ProviderDevice* one) {
    return one->memory != nullptr && one->memory->device_id == device->number();
  });
}

void add_device_functions(Table& table) {
  table.add<Slot::EpDevice_EpName>([](const ProviderDevice& device) { return device.provider.c_str(); });
  table.add<Slot::EpDevice_EpVendor>([](const ProviderDevice& device) { return device.vendor.c_str(); });
  table.add<Slot::EpDevice_EpMetadata>([](const ProviderDevice& device) { return &device.metadata; });
  table.add<Slot::EpDevice_EpOptions>([](const ProviderDevice& device) { return &device.options; });
  table.add<Slot::EpDevice_Device>([](const ProviderDevice& device) { return device.hardware; });
  table.add<Slot::EpDevice_MemoryInfo>(
      [](const ProviderDevice& device, DeviceMemoryType type) { return device.memory_of_type(type); });

  table.add<Slot::CreateSharedAllocator>([](const void*, const ProviderDevice* device, DeviceMemoryType type, int,
                                            const KeyValuePairs* options, Allocator** allocator) {
    const MemoryInfo* memory = device != nullptr ? device->memory_of_type(type) : nullptr;
    if (memory != nullptr && memory != &kHostMemory && device->plugin != nullptr)
      device->plugin->create_shared_allocator(*memory, options);
    if (allocator != nullptr) *allocator = &allocator_for(memory != nullptr ? *memory : kHostMemory);
  });
  table.add<Slot::CreateSyncStreamForEpDevice>(
      [](const ProviderDevice& device, const KeyValuePairs* options) { return device.make_stream(options); });
  table.add<Slot::SyncStream_GetHandle>([](const Stream& stream) { return stream.handle(); });
  table.release<Slot::ReleaseSyncStream, Stream>();

  add_port_query<Slot::SessionGetMemoryInfoForInputs, true, memory_on>(table);
  add_port_query<Slot::SessionGetMemoryInfoForOutputs, false, memory_on>(table);
  add_port_query<Slot::SessionGetEpDeviceForInputs, true, provider_device_of>(table);
  add_port_query<Slot::SessionGetEpDeviceForOutputs, false, provider_device_of>(table);
}

}  // namespace loadstone::ort_api
