// The devices that clients may choose among. There is one, the CPU, and every input and output is in its memory.

#include "ort_api/key_values.h"
#include "ort_api/memory.h"
#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// Stands for both the hardware and its pairing with a provider.
struct Processor {};

constexpr Processor kProcessor;
constexpr std::array kProcessors = {&kProcessor};

const KeyValuePairs* no_pairs() {
  static const KeyValuePairs none;
  return &none;
}

template <class T>
void fill_all(const T** entries, size_t room, size_t count, const T* value) {
  if (room != count) fail_argument("there is room for {} entries, but there are {}.", room, count);
  std::ranges::fill(array_of(entries, count, "entries"), value);
}

}  // namespace

void add_device_functions(Table& table) {
  table.add<Slot::GetEpDevices>([](const Environment&, const Processor* const*& devices) {
    devices = kProcessors.data();
    return kProcessors.size();
  });
  table.add<Slot::GetNumHardwareDevices>([](const Environment&) { return kProcessors.size(); });
  table.add<Slot::GetHardwareDevices>([](const Environment&, const Processor** devices, size_t room) {
    fill_all(devices, std::min(room, kProcessors.size()), kProcessors.size(), &kProcessor);
  });
  table.add<Slot::SessionOptionsAppendExecutionProvider_V2>([](Options& options, const Environment&,
                                                               const Processor* const* devices, size_t count,
                                                               const char* const*, const char* const*, size_t) {
    if (pointers_of(devices, count, "devices").empty())
      fail_argument("no device was given. Take one from GetEpDevices.");
    request_provider(options, "CPU");
  });

  table.add<Slot::EpDevice_EpName>([](const Processor&) -> const char* { return "CPUExecutionProvider"; });
  table.add<Slot::EpDevice_EpVendor>([](const Processor&) -> const char* { return "Loadstone"; });
  table.add<Slot::EpDevice_EpMetadata>([](const Processor&) { return no_pairs(); });
  table.add<Slot::EpDevice_EpOptions>([](const Processor&) { return no_pairs(); });
  table.add<Slot::EpDevice_Device>([](const Processor& device) { return &device; });
  table.add<Slot::EpDevice_MemoryInfo>([](const Processor&, DeviceMemoryType type) {
    return type == DeviceMemoryType::Default ? &kHostMemory : nullptr;
  });
  table.add<Slot::HardwareDevice_Type>([](const Processor&) { return DeviceType::Cpu; });
  table.add<Slot::HardwareDevice_Vendor>([](const Processor&) -> const char* { return ""; });
  table.add<Slot::HardwareDevice_VendorId>([](const Processor&) { return 0; });
  table.add<Slot::HardwareDevice_DeviceId>([](const Processor&) { return 0; });
  table.add<Slot::HardwareDevice_Metadata>([](const Processor&) { return no_pairs(); });

  table.add<Slot::SessionGetMemoryInfoForInputs>(
      [](const SessionHandle& handle, const MemoryInfo** infos, size_t room) {
        fill_all(infos, room, handle.session.inputs().size(), &kHostMemory);
      });
  table.add<Slot::SessionGetMemoryInfoForOutputs>(
      [](const SessionHandle& handle, const MemoryInfo** infos, size_t room) {
        fill_all(infos, room, handle.session.outputs().size(), &kHostMemory);
      });
  table.add<Slot::SessionGetEpDeviceForInputs>([](const SessionHandle& handle, const Processor** devices, size_t room) {
    fill_all(devices, room, handle.session.inputs().size(), &kProcessor);
  });
  table.add<Slot::SessionGetEpDeviceForOutputs>(
      [](const SessionHandle& handle, const Processor** devices, size_t room) {
        fill_all(devices, room, handle.session.outputs().size(), &kProcessor);
      });
}

}  // namespace loadstone::ort_api
