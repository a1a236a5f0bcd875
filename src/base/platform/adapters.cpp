#include "base/platform/adapters.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "base/strings.h"

#ifdef _WIN32
#include <windows.h>
// These need windows.h first.
#include <d3d12.h>
#include <dxgi1_6.h>

#include <memory>
#pragma clang diagnostic ignored "-Wlanguage-extension-token"
#endif

namespace loadstone::platform {
namespace {

namespace fs = std::filesystem;

uint32_t number_after(std::string_view text, std::string_view prefix, int base) {
  uint32_t number = 0;
  if (const size_t at = text.find(prefix); at != text.npos)
    std::from_chars(text.data() + at + prefix.size(), text.data() + text.size(), number, base);
  return number;
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries;
  for (fs::directory_iterator next(folder, absent), end; !absent && next != end; next.increment(absent))
    entries.push_back(next->path());
  std::ranges::sort(entries);
  return entries;
}

#ifdef _WIN32
struct ReleaseInterface {
  void operator()(IUnknown* object) const { object->Release(); }
};
template <class T>
using Com = std::unique_ptr<T, ReleaseInterface>;

// The library stays loaded. Null if it or the function is absent.
template <class Function>
Function* system_function(const char* library, const char* name) {
  void* loaded = load_driver_library(library).handle;
  return loaded != nullptr ? reinterpret_cast<Function*>(find_symbol(loaded, name)) : nullptr;
}

DXGI_ADAPTER_DESC1 describe_and_release(IDXGIAdapter1* adapter) {
  DXGI_ADAPTER_DESC1 description{};
  Com<IDXGIAdapter1>(adapter)->GetDesc1(&description);
  return description;
}

void rank_by_performance(IDXGIFactory1& factory, std::vector<Adapter>& adapters) {
  IDXGIFactory6* newer = nullptr;
  if (FAILED(factory.QueryInterface(IID_PPV_ARGS(&newer)))) return;
  const Com<IDXGIFactory6> owner(newer);
  IDXGIAdapter1* next = nullptr;
  for (UINT rank = 0;
       SUCCEEDED(newer->EnumAdapterByGpuPreference(rank, DXGI_GPU_PREFERENCE_HIGH_PERFORMANCE, IID_PPV_ARGS(&next)));
       ++rank) {
    const auto luid = std::bit_cast<uint64_t>(describe_and_release(next).AdapterLuid);
    if (const auto same = std::ranges::find(adapters, luid, &Adapter::luid); same != adapters.end())
      same->performance_rank = rank;
  }
}

std::vector<Adapter> list_dxgi_adapters() {
  // An integrated GPU reserves little memory of its own, if any.
  constexpr uint64_t kLeastDiscreteBytes = uint64_t{1} << 30;
  auto* create = system_function<decltype(CreateDXGIFactory1)>("dxgi.dll", "CreateDXGIFactory1");
  IDXGIFactory1* factory = nullptr;
  if (create == nullptr || FAILED(create(IID_PPV_ARGS(&factory)))) return {};
  const Com<IDXGIFactory1> owner(factory);
  std::vector<Adapter> adapters;
  for (IDXGIAdapter1* next = nullptr; SUCCEEDED(factory->EnumAdapters1(static_cast<UINT>(adapters.size()), &next));) {
    const DXGI_ADAPTER_DESC1 found = describe_and_release(next);
    adapters.push_back({.is_software = (found.Flags & DXGI_ADAPTER_FLAG_SOFTWARE) != 0,
                        .vendor_id = found.VendorId,
                        .device_id = found.DeviceId,
                        .is_discrete = found.DedicatedVideoMemory >= kLeastDiscreteBytes,
                        .description = text_of_path(found.Description),
                        .luid = std::bit_cast<uint64_t>(found.AdapterLuid),
                        .memory_bytes = found.DedicatedVideoMemory});
  }
  rank_by_performance(*factory, adapters);
  return adapters;
}

// The devices of the setup class ComputeAccelerator, whose IDs are like PCI\VEN_8086&DEV_7D1D or ACPI\QCOM0D0A.
void add_npus(std::vector<Adapter>& adapters) {
  constexpr ULONG kPresentOfClass = 0x300;
  using List = DWORD WINAPI(const wchar_t* filter, wchar_t* ids, ULONG room, ULONG flags);
  auto* list = system_function<List>("cfgmgr32.dll", "CM_Get_Device_ID_ListW");
  std::wstring ids(8192, L'\0');
  if (list == nullptr || list(L"{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}", ids.data(), 8190, kPresentOfClass) != 0)
    return;
  for (const wchar_t* next = ids.c_str(); *next != 0; next += wcslen(next) + 1) {
    const std::string id = text_of_path(next);
    // Windows numbers an ACPI vendor by its four letters.
    const uint32_t vendor = id.starts_with("ACPI\\QCOM") ? 0x4D4F4351 : number_after(id, "VEN_", 16);
    adapters.push_back({.is_npu = true, .vendor_id = vendor, .device_id = number_after(id, "DEV_", 16)});
  }
}
#endif

}  // namespace

std::vector<Adapter> list_adapters_in_sysfs(const fs::path& root) {
  constexpr uint32_t kDisplayClass = 0x03;
  constexpr uint32_t kNvidiaVendor = 0x10DE;
  std::vector<Adapter> adapters;
  for (const fs::path& device : sorted_entries(root / "bus/pci/devices")) {
    const auto read = [&](const char* name) {
      return number_after(read_system_file(text_of_path(device / name).c_str()), "0x", 16);
    };
    const bool is_npu = !sorted_entries(device / "accel").empty();
    if (!is_npu && read("class") >> 16 != kDisplayClass) continue;
    Adapter& adapter = adapters.emplace_back(Adapter{.is_npu = is_npu,
                                                     .vendor_id = read("vendor"),
                                                     .device_id = read("device"),
                                                     .bus_address = text_of_path(device.filename())});
    if (adapter.vendor_id == kNvidiaVendor) adapter.is_discrete = true;
    for (const fs::path& node : sorted_entries(device / "drm")) {
      const std::string name = text_of_path(node.filename());
      if (name.starts_with("card")) adapter.card = number_after(name, "card", 10);
    }
  }
  std::ranges::stable_sort(adapters, {}, &Adapter::is_npu);
  return adapters;
}

#ifdef _WIN32
std::vector<Adapter> list_adapters() {
  std::vector<Adapter> adapters = list_dxgi_adapters();
  add_npus(adapters);
  return adapters;
}

uint64_t luid_of_command_queue(void* queue) {
  ID3D12Device* device = nullptr;
  if (queue == nullptr || FAILED(static_cast<ID3D12CommandQueue*>(queue)->GetDevice(IID_PPV_ARGS(&device)))) return 0;
  return std::bit_cast<uint64_t>(Com<ID3D12Device>(device)->GetAdapterLuid());
}
#else
std::vector<Adapter> list_adapters() { return list_adapters_in_sysfs("/sys"); }

uint64_t luid_of_command_queue(void* /*queue*/) { return 0; }
#endif

}  // namespace loadstone::platform
