#include "ort_api/hardware.h"

#include "base/platform/adapters.h"
#include "base/platform/cpu.h"
#include "loadstone/gpu.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/environment.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

std::string vendor_name(uint32_t id) {
  switch (id) {
    case 0x1002:
    case 0x1022: return "AMD";
    case 0x8086: return "Intel";
    case kNvidia: return "NVIDIA";
    case 0x4D4F4351:
    case 0x5143: return "Qualcomm";
    default: return "";
  }
}

Settings metadata_of(const platform::Adapter& adapter, size_t number) {
  Settings metadata;
  if (adapter.is_discrete) metadata["Discrete"] = *adapter.is_discrete ? "1" : "0";
  if (!adapter.bus_address.empty()) metadata["pci_bus_id"] = adapter.bus_address;
  if (adapter.card >= 0) metadata["card_idx"] = std::to_string(adapter.card);
  if (adapter.performance_rank >= 0) metadata["DxgiHighPerformanceIndex"] = std::to_string(adapter.performance_rank);
  if (adapter.luid == 0) return metadata;
  metadata.merge(Settings{{"Description", adapter.description},
                          {"LUID", std::to_string(adapter.luid)},
                          {"DxgiAdapterNumber", std::to_string(number)},
                          {"DxgiVideoMemory", message("{} MB", adapter.memory_bytes >> 20)}});
  return metadata;
}

HardwareDevice* new_hardware(HardwareType type, uint32_t vendor, uint32_t device, Settings metadata) {
  return new HardwareDevice{type, vendor, device, vendor_name(vendor), KeyValuePairs(std::move(metadata))};
}

}  // namespace

const HardwareDevice& cpu_hardware() {
  static const HardwareDevice* const kCpu = new_hardware(HardwareType::Cpu, platform::processor_vendor(), 0, {});
  return *kCpu;
}

const std::vector<const HardwareDevice*>& cuda_hardware() {
  static const auto* const kGpus = [] {
    auto* usable = new std::vector<const HardwareDevice*>;
    const std::vector<CudaGpuInfo> gpus = survey_cuda().devices;
    for (uint32_t number = 0; number < gpus.size(); ++number) {
      if (gpus[number].refusal.empty())
        usable->push_back(new_hardware(HardwareType::Gpu, kNvidia, number, {{"Description", gpus[number].name}}));
    }
    return usable;
  }();
  return *kGpus;
}

const std::vector<const HardwareDevice*>& all_hardware() {
  static const auto* const kAll = [] {
    auto* all = new std::vector{&cpu_hardware()};
    const std::vector<platform::Adapter> adapters = platform::list_adapters();
    for (size_t number = 0; number < adapters.size(); ++number) {
      const platform::Adapter& adapter = adapters[number];
      if (adapter.is_software) continue;
      all->push_back(new_hardware(adapter.is_npu ? HardwareType::Npu : HardwareType::Gpu, adapter.vendor_id,
                                  adapter.device_id, metadata_of(adapter, number)));
    }
    if (std::ranges::count(adapters, kNvidia, &platform::Adapter::vendor_id) == 0)
      all->insert(all->end(), cuda_hardware().begin(), cuda_hardware().end());
    return all;
  }();
  return *kAll;
}

void add_hardware_functions(Table& table) {
  table.add<Slot::GetNumHardwareDevices>([](const Environment&) { return all_hardware().size(); });
  table.add<Slot::GetHardwareDevices>([](const Environment&, const HardwareDevice** devices, size_t room) {
    copy_to_array(all_hardware(), devices, room);
  });
  table.add<Slot::HardwareDevice_Type>([](const HardwareDevice& device) { return device.type; });
  table.add<Slot::HardwareDevice_Vendor>([](const HardwareDevice& device) { return device.vendor.c_str(); });
  table.add<Slot::HardwareDevice_VendorId>([](const HardwareDevice& device) { return device.vendor_id; });
  table.add<Slot::HardwareDevice_DeviceId>([](const HardwareDevice& device) { return device.device_id; });
  table.add<Slot::HardwareDevice_Metadata>([](const HardwareDevice& device) { return &device.metadata; });
  table.add<Slot::CreateHardwareDevice>(
      [](HardwareType type, uint32_t vendor_id, uint32_t id, std::string_view vendor, const KeyValuePairs* metadata) {
        return new HardwareDevice{type, vendor_id, id, std::string(vendor), KeyValuePairs(pairs_in(metadata))};
      });
  table.release<Slot::ReleaseHardwareDevice, HardwareDevice>();
}

}  // namespace loadstone::ort_api
