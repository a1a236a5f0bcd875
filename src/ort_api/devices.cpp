// The devices that clients may choose among, and their streams: the CPU, and then CUDA's GPUs.

#include "base/device.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/key_values.h"
#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// Stands for both the hardware and its pairing with a provider.
struct Processor {
  Processor() = default;
  Processor(int number, const std::string& name)
      : memory(cuda_memory_info(number, false)),
        pinned_memory(cuda_memory_info(number, true)),
        options(Settings{{"device_id", std::to_string(number)}}),
        metadata(Settings{{"Description", name}}) {}

  bool is_gpu() const { return memory.device_type == DeviceType::Gpu; }

  MemoryInfo memory = kHostMemory;
  std::optional<MemoryInfo> pinned_memory;
  KeyValuePairs options;
  KeyValuePairs metadata;
};

const Processor& the_cpu() {
  static const auto* const kCpu = new Processor;
  return *kCpu;
}

// The first call starts CUDA.
const std::vector<const Processor*>& all_processors() {
  static const auto* const kAll = [] {
    auto* all = new std::vector{&the_cpu()};
    const std::vector<CudaGpuInfo> gpus = survey_cuda().devices;
    for (int number = 0; number < std::ssize(gpus); ++number) {
      if (gpus[number].refusal.empty()) all->push_back(new Processor(number, gpus[number].name));
    }
    return all;
  }();
  return *kAll;
}

const Processor* processor_of(const Device* device) {
  if (!has_addresses(device)) return &the_cpu();
  return *std::ranges::find_if(all_processors(), [&](const Processor* processor) {
    return processor->is_gpu() && processor->memory.device_id == device->number();
  });
}

const MemoryInfo* memory_on(const Device* device) { return &processor_of(device)->memory; }

const MemoryInfo* memory_of_type(const Processor& processor, DeviceMemoryType type) {
  if (type == DeviceMemoryType::Default) return &processor.memory;
  return processor.pinned_memory ? &*processor.pinned_memory : nullptr;
}

void require_room(size_t room, size_t count) {
  if (room != count) fail_argument("there is room for {} entries, but there are {}.", room, count);
}

template <Slot Which, bool IsForInputs, auto Describe>
void add_port_query(Table& table) {
  table.add<Which>([](const SessionHandle& handle, decltype(Describe(nullptr))* entries, size_t room) {
    const Session& session = handle.session;
    const std::vector<ValueInfo>& ports = IsForInputs ? session.inputs() : session.outputs();
    require_room(room, ports.size());
    std::ranges::transform(ports, array_of(entries, room, "entries").begin(), [&](const ValueInfo& port) {
      return Describe(IsForInputs ? session.device_of_input(port.name) : session.device_of_output(port.name));
    });
  });
}

void add_listing_functions(Table& table) {
  table.add<Slot::GetEpDevices>([](const Environment&, const Processor* const*& devices) {
    devices = all_processors().data();
    return all_processors().size();
  });
  table.add<Slot::GetNumHardwareDevices>([](const Environment&) { return all_processors().size(); });
  table.add<Slot::GetHardwareDevices>([](const Environment&, const Processor** devices, size_t room) {
    const size_t count = all_processors().size();
    require_room(std::min(room, count), count);
    std::ranges::copy(all_processors(), array_of(devices, count, "entries").begin());
  });

  table.add<Slot::EpDevice_EpName>([](const Processor& device) -> const char* {
    return device.is_gpu() ? "CUDAExecutionProvider" : "CPUExecutionProvider";
  });
  table.add<Slot::EpDevice_EpVendor>([](const Processor&) -> const char* { return "Loadstone"; });
  table.add<Slot::EpDevice_EpMetadata>([](const Processor&) { return &the_cpu().metadata; });
  table.add<Slot::EpDevice_EpOptions>([](const Processor& device) { return &device.options; });
  table.add<Slot::EpDevice_Device>([](const Processor& device) { return &device; });
  table.add<Slot::EpDevice_MemoryInfo>(
      [](const Processor& device, DeviceMemoryType type) { return memory_of_type(device, type); });
  table.add<Slot::HardwareDevice_Type>([](const Processor& device) { return device.memory.device_type; });
  table.add<Slot::HardwareDevice_Vendor>(
      [](const Processor& device) -> const char* { return device.is_gpu() ? "NVIDIA" : ""; });
  table.add<Slot::HardwareDevice_VendorId>([](const Processor& device) { return device.memory.vendor_id; });
  table.add<Slot::HardwareDevice_DeviceId>([](const Processor& device) { return device.memory.device_id; });
  table.add<Slot::HardwareDevice_Metadata>([](const Processor& device) { return &device.metadata; });
}

}  // namespace

void add_device_functions(Table& table) {
  add_listing_functions(table);
  table.add<Slot::SessionOptionsAppendExecutionProvider_V2>(
      [](Options& options, const Environment&, const Processor* const* devices, size_t count, const char* const* keys,
         const char* const* values, size_t setting_count) {
        if (pointers_of(devices, count, "devices").empty())
          fail_argument("no device was given. Take one from GetEpDevices.");
        if (!devices[0]->is_gpu()) return request_provider(options, "CPU");
        Settings settings = devices[0]->options.pairs();
        settings.merge(settings_of(keys, values, setting_count));
        request_provider(options, "CUDA", settings);
      });
  table.add<Slot::CreateSharedAllocator>([](const void*, const Processor* device, DeviceMemoryType type, int,
                                            const KeyValuePairs*, Allocator** allocator) {
    const MemoryInfo* memory = device != nullptr ? memory_of_type(*device, type) : nullptr;
    if (allocator != nullptr) *allocator = &allocator_for(memory != nullptr ? *memory : kHostMemory);
  });

  table.add<Slot::CreateSyncStreamForEpDevice>([](const Processor& device, const KeyValuePairs*) {
    if (!device.is_gpu()) fail(ErrorCode::NotImplemented, "the CPU has no streams. Take a GPU from GetEpDevices.");
    return open_cuda_device(device.memory.device_id)->make_stream();
  });
  table.add<Slot::SyncStream_GetHandle>([](const Stream& stream) { return stream.handle(); });
  table.release<Slot::ReleaseSyncStream, Stream>();

  add_port_query<Slot::SessionGetMemoryInfoForInputs, true, memory_on>(table);
  add_port_query<Slot::SessionGetMemoryInfoForOutputs, false, memory_on>(table);
  add_port_query<Slot::SessionGetEpDeviceForInputs, true, processor_of>(table);
  add_port_query<Slot::SessionGetEpDeviceForOutputs, false, processor_of>(table);
}

}  // namespace loadstone::ort_api
