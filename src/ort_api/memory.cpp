#include "ort_api/memory.h"

#include "base/allocator.h"
#include "base/platform/memory.h"
#include "base/strings.h"
#include "loadstone/inspect.h"
#include "ort_api/cuda_memory.h"
#include "ort_api/key_values.h"
#include "ort_api/plugins/registry.h"
#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

struct NamedMemory {
  std::string_view names;
  DeviceType device_type;
  DeviceMemoryType device_memory_type;
  uint32_t vendor_id;  // On the PCI bus.
};

constexpr NamedMemory kNamedMemories[] = {
    {"Cpu|CpuAligned4K|OpenVINO_CPU", DeviceType::Cpu, DeviceMemoryType::Default, 0},
    {"Cuda", DeviceType::Gpu, DeviceMemoryType::Default, kNvidia},
    {"CudaPinned", DeviceType::Gpu, DeviceMemoryType::HostAccessible, kNvidia},
    {"Hip", DeviceType::Gpu, DeviceMemoryType::Default, 0x1002},
    {"HipPinned", DeviceType::Gpu, DeviceMemoryType::HostAccessible, 0x1002},
    {"DML", DeviceType::Gpu, DeviceMemoryType::Default, 0x1414},
    {"OpenVINO_GPU", DeviceType::Gpu, DeviceMemoryType::Default, 0x8086},
    {"WebGPU_Buffer|WebGPU_Buf|WebNN_Tensor|WebNN_Ten", DeviceType::Gpu, DeviceMemoryType::Default, 0},
    {"Cann|OpenVINO_RT_NPU", DeviceType::Npu, DeviceMemoryType::Default, 0},
    {"CannPinned", DeviceType::Npu, DeviceMemoryType::HostAccessible, 0},
    {"QnnHtpShared", DeviceType::Cpu, DeviceMemoryType::HostAccessible, 0},
};

std::unique_ptr<MemoryInfo> make_memory_info(std::string_view name, MemoryInfo info) {
  if (name.size() >= info.name.size())
    fail_argument("the name of a kind of memory has {} bytes, and may have {}.", name.size(), info.name.size() - 1);
  std::ranges::copy(name, info.name.begin());
  return std::make_unique<MemoryInfo>(info);
}

std::unique_ptr<MemoryInfo> named_memory_info(std::string_view name, AllocatorType allocator, int id, MemoryType type) {
  for (const NamedMemory& known : kNamedMemories) {
    if (!matches(name, known.names)) continue;
    return make_memory_info(name,
                            {{}, allocator, type, known.device_type, known.device_memory_type, id, known.vendor_id});
  }
  fail_argument("{} is no kind of memory. Use \"Cpu\".", in_quotes(name));
}

void* LOADSTONE_SYSTEM_CALL host_allocate(Allocator*, size_t bytes) noexcept {
  return bytes > 0 ? platform::allocate_aligned(bytes, kAlignment) : nullptr;
}

void LOADSTONE_SYSTEM_CALL host_free(Allocator*, void* memory) noexcept { platform::free_aligned(memory); }

const MemoryInfo* LOADSTONE_SYSTEM_CALL host_info(const Allocator*) noexcept { return &kHostMemory; }

// Those of the engine's memory in the whole process, since sessions have no arenas of their own.
Status* LOADSTONE_SYSTEM_CALL host_statistics(const Allocator*, KeyValuePairs** pairs) noexcept try {
  const MemoryStatistics memory = memory_statistics();
  detail::non_null(pairs, Slot::AllocatorGetStats, 1);
  *pairs = new KeyValuePairs({
      {"InUse", std::to_string(memory.in_use)},
      {"TotalAllocated", std::to_string(memory.in_use)},
      {"MaxInUse", std::to_string(memory.peak)},
      {"NumAllocs", std::to_string(memory.allocations)},
      {"MaxAllocSize", std::to_string(memory.largest_allocation)},
      {"NumArenaExtensions", "0"},
      {"NumArenaShrinkages", "0"},
  });
  return nullptr;
} catch (...) {
  return status_of_exception();
}

void* LOADSTONE_SYSTEM_CALL host_allocate_on_stream(Allocator* allocator, size_t bytes, void*) noexcept {
  return host_allocate(allocator, bytes);
}

Status* LOADSTONE_SYSTEM_CALL host_shrink(Allocator*) noexcept { return nullptr; }

constexpr Allocator kHostAllocator = {kApiVersion,     host_allocate,           host_free,  host_info, host_allocate,
                                      host_statistics, host_allocate_on_stream, host_shrink};
constinit Allocator the_host_allocator = kHostAllocator;
constinit MemoryInfo the_stand_in_memory = kHostMemory;

const MemoryInfo* LOADSTONE_SYSTEM_CALL stand_in_info(const Allocator*) noexcept { return &the_stand_in_memory; }

constinit Allocator the_stand_in_allocator = [] {
  Allocator allocator = kHostAllocator;
  allocator.info = stand_in_info;
  return allocator;
}();

Allocator& allocator_on_host_for(const MemoryInfo& memory) {
  return is_host_memory(memory) ? the_host_allocator : the_stand_in_allocator;
}

// An allocator may lack the functions that its purpose does not need, as onnxruntime-genai's for names does.
template <class Function>
Function required(Function function, std::string_view name) {
  if (function == nullptr) fail_argument("the allocator lacks its function {}.", name);
  return function;
}

// Stands for the settings of an arena, or for weights that sessions share. Neither changes a result.
struct Token {};

void add_memory_info_functions(Table& table) {
  table.add<Slot::CreateMemoryInfo>([](std::string_view name, AllocatorType allocator, int id, MemoryType type) {
    return named_memory_info(name, allocator, id, type);
  });
  table.add<Slot::CreateCpuMemoryInfo>(
      [](AllocatorType allocator, MemoryType type) { return named_memory_info("Cpu", allocator, 0, type); });
  table.add<Slot::CreateMemoryInfo_V2>([](std::string_view name, DeviceType device, uint32_t vendor, int32_t id,
                                          DeviceMemoryType type, size_t, AllocatorType allocator) {
    const MemoryType older_type = type == DeviceMemoryType::Default ? MemoryType::Default : MemoryType::CpuOutput;
    return make_memory_info(name, {{}, allocator, older_type, device, type, id, vendor});
  });
  table.release<Slot::ReleaseMemoryInfo, MemoryInfo>();
  table.add<Slot::CompareMemoryInfo>([](const MemoryInfo& a, const MemoryInfo& b) {
    const auto identity = [](const MemoryInfo& info) {
      return std::tie(info.name, info.allocator_type, info.memory_type, info.device_type, info.device_id);
    };
    return identity(a) == identity(b) ? 0 : -1;
  });
  table.add<Slot::MemoryInfoGetName>([](const MemoryInfo& info) { return info.name.data(); });
  table.add<Slot::MemoryInfoGetId>([](const MemoryInfo& info) { return info.device_id; });
  table.add<Slot::MemoryInfoGetMemType>([](const MemoryInfo& info) { return info.memory_type; });
  table.add<Slot::MemoryInfoGetType>([](const MemoryInfo& info) { return info.allocator_type; });
  table.add<Slot::MemoryInfoGetDeviceType>([](const MemoryInfo& info, DeviceType& type) { type = info.device_type; });
  table.add<Slot::MemoryInfoGetDeviceMemType>([](const MemoryInfo& info) { return info.device_memory_type; });
  table.add<Slot::MemoryInfoGetVendorId>([](const MemoryInfo& info) { return info.vendor_id; });
}

void add_allocator_functions(Table& table) {
  table.add<Slot::GetAllocatorWithDefaultOptions>([] { return &host_allocator(); });
  // A session on another kind of GPU gets one of the host's, which says so.
  table.add<Slot::CreateAllocator>([](const SessionHandle* handle, const MemoryInfo& memory) {
    const Device* device = handle != nullptr ? handle->session.main_device().get() : nullptr;
    return device != nullptr && !device->has_addresses() ? &allocator_on_host_for(memory) : &allocator_for(memory);
  });
  table.add<Slot::GetSharedAllocator>([](const void*, const MemoryInfo& memory) { return &allocator_for(memory); });
  table.ignore<Slot::ReleaseAllocator, Slot::ReleaseSharedAllocator>();

  table.add<Slot::AllocatorAlloc>([](Allocator& allocator, size_t bytes) { return allocate_from(allocator, bytes); });
  table.add<Slot::AllocatorFree>(
      [](Allocator& allocator, void* memory) { call_client(required(allocator.free, "Free"), &allocator, memory); });
  table.add<Slot::AllocatorGetInfo>(
      [](Allocator& allocator) { return call_client(required(allocator.info, "Info"), &allocator); });
  table.add<Slot::AllocatorGetStats>([](const Allocator& allocator, KeyValuePairs*& pairs) {
    if (allocator.version >= Allocator::kVersionWithStatistics && allocator.get_statistics != nullptr) {
      throw_if_failed(call_client(allocator.get_statistics, &allocator, &pairs));
    } else {
      pairs = new KeyValuePairs;
    }
  });

  table.add<Slot::CreateArenaCfg>([](size_t, int, int, int) { return std::make_unique<Token>(); });
  table.add<Slot::CreateArenaCfgV2>(
      [](const char* const*, const size_t*, size_t) { return std::make_unique<Token>(); });
  table.release<Slot::ReleaseArenaCfg, Token>();
  table.add<Slot::CreatePrepackedWeightsContainer>([] { return std::make_unique<Token>(); });
  table.release<Slot::ReleasePrepackedWeightsContainer, Token>();
  table.ignore<Slot::CreateAndRegisterAllocator, Slot::CreateAndRegisterAllocatorV2, Slot::RegisterAllocator,
               Slot::UnregisterAllocator>();
}

}  // namespace

void require_host_memory(const MemoryInfo& info) {
  if (is_host_memory(info)) return;
  fail_argument(
      "the memory is of the kind {}, which Loadstone cannot read. Copy the data to the host, and pass it as \"Cpu\".",
      in_quotes(info.name.data()));
}

Allocator& host_allocator() { return the_host_allocator; }
Allocator& device_stand_in_allocator() { return the_stand_in_allocator; }

const MemoryInfo& memory_of(Allocator& allocator) {
  const MemoryInfo* info = allocator.info != nullptr ? call_client(allocator.info, &allocator) : nullptr;
  return info != nullptr ? *info : kHostMemory;
}

Allocator& allocator_for(const MemoryInfo& memory) {
  if (CudaAllocator* cuda = CudaAllocator::find(memory)) return *cuda;
  const auto plugins = is_same_memory(memory, kHostMemory) ? nullptr : PluginRegistry::if_any();
  Allocator* allocator = plugins ? plugins->find_allocator(memory) : nullptr;
  return allocator != nullptr ? *allocator : allocator_on_host_for(memory);
}

void* allocate_from(Allocator& allocator, size_t bytes) {
  void* memory = call_client(required(allocator.allocate, "Alloc"), &allocator, bytes);
  if (memory == nullptr && bytes > 0) fail(ErrorCode::Fail, "out of memory: the allocator has no {} bytes.", bytes);
  return memory;
}

void* allocate_on_host(Allocator& allocator, size_t bytes) {
  require_host_memory(memory_of(allocator));
  return allocate_from(allocator, bytes);
}

void add_memory_functions(Table& table) {
  add_memory_info_functions(table);
  add_allocator_functions(table);
}

}  // namespace loadstone::ort_api
