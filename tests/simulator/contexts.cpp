// Starting, devices and contexts, and the frame of every call.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include "simulator/simulator.h"

namespace simulator {
namespace {

struct Process {
  std::mutex mutex;
  int started_in = 0;  // The process's number.
  std::deque<CUctx_st> devices;
  std::string fault = setting("LOADSTONE_SIMULATED_FAULT", "");
  std::map<std::string, long long> counts;
};

// It has no destructor, since clients call a driver as their threads end.
struct ContextStack {
  int depth;
  CUcontext contexts[64];
};
thread_local ContextStack stack;

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

// The list of visible devices ends at the first entry that is none.
void find_devices(Process& process) {
  const std::vector<std::string> models = items_of(setting("LOADSTONE_SIMULATED_GPU", "sm_86"));
  const size_t bytes = std::stoull(setting("LOADSTONE_SIMULATED_BYTES", "8589934592"));
  for (const std::string& entry : items_of(setting("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7"))) {
    const auto index = static_cast<size_t>(entry.size() == 1 ? entry[0] - '0' : -1);
    if (index >= models.size() || !models[index].starts_with("sm_")) return;
    const auto ordinal = static_cast<int>(process.devices.size());
    CUctx_st& device = process.devices.emplace_back(CUctx_st{ordinal, std::stoi(models[index].substr(3)), bytes});
    device.queues.push_back(std::make_shared<Queue>(Queue{&device, false}));
  }
}

CUctx_st& device_at(CUdevice device) {
  std::deque<CUctx_st>& devices = lasting<Process>().devices;
  require(device >= 0 && device < std::ssize(devices), CUDA_ERROR_INVALID_DEVICE);
  return devices[device];
}

void require_live(CUcontext context) {
  const auto is_it = [&](const CUctx_st& device) { return &device == context && device.is_retained; };
  require(std::ranges::any_of(lasting<Process>().devices, is_it), CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace

std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

std::string subject_of_fault(const std::string& kind) {
  const std::string& fault = lasting<Process>().fault;
  return fault.starts_with(kind + " ") ? fault.substr(kind.size() + 1) : "";
}

void count(const std::string& name) { ++lasting<Process>().counts[name]; }

CUctx_st& current_context() {
  require(stack.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return *stack.contexts[stack.depth - 1];
}

CUresult enter(const char* name, Needs needs, const std::function<void()>& body) try {
  auto& process = lasting<Process>();
  const std::lock_guard lock(process.mutex);
  count(name);
  if (subject_of_fault("skip") == name) return CUDA_SUCCESS;
  if (subject_of_fault("crash") == name) std::_Exit(3);
  if (const std::string error = subject_of_fault(std::string("fail ") + name); !error.empty())
    return static_cast<CUresult>(std::stoi(error));
  if (needs != Needs::Nothing) require(process.started_in == getpid(), CUDA_ERROR_NOT_INITIALIZED);
  if (needs == Needs::Context && current_context().sticky_error != CUDA_SUCCESS) return current_context().sticky_error;
  body();
  return needs == Needs::Context ? current_context().sticky_error : CUDA_SUCCESS;
} catch (const CUresult error) {
  return error;
}

}  // namespace simulator

using namespace simulator;

void simulator_set_fault(const char* fault) {
  auto& process = lasting<Process>();
  const std::lock_guard lock(process.mutex);
  if (std::exchange(process.fault, fault).empty()) return;
  for (CUctx_st& device : process.devices) device.sticky_error = CUDA_SUCCESS;
}

long long simulator_count(const char* name) {
  const std::lock_guard lock(lasting<Process>().mutex);
  return lasting<Process>().counts[name];
}

CUresult cuDriverGetVersion(int* version) {
  return enter(__func__, Needs::Nothing, [&] {
    require(version != nullptr);
    *version = std::stoi(setting("LOADSTONE_SIMULATED_DRIVER", "12040"));
  });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
#define LOADSTONE_NAMED(error) \
  case error: *name = #error; return CUDA_SUCCESS
  switch (error) {
    LOADSTONE_NAMED(CUDA_ERROR_INVALID_VALUE);
    LOADSTONE_NAMED(CUDA_ERROR_NOT_INITIALIZED);
    LOADSTONE_NAMED(CUDA_ERROR_INVALID_CONTEXT);
    LOADSTONE_NAMED(CUDA_ERROR_INVALID_PTX);
    LOADSTONE_NAMED(CUDA_ERROR_INVALID_HANDLE);
    LOADSTONE_NAMED(CUDA_ERROR_ILLEGAL_ADDRESS);
    LOADSTONE_NAMED(CUDA_ERROR_LAUNCH_FAILED);
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
#undef LOADSTONE_NAMED
}

CUresult cuInit(unsigned flags) {
  return enter(__func__, Needs::Nothing, [&] {
    auto& process = lasting<Process>();
    require(flags == 0);
    if (process.started_in != 0) return require(process.started_in == getpid(), CUDA_ERROR_NOT_INITIALIZED);
    find_devices(process);
    require(!process.devices.empty(), CUDA_ERROR_NO_DEVICE);
    process.started_in = getpid();
  });
}

CUresult cuDeviceGetCount(int* number) {
  return enter(__func__, Needs::Start, [&] { *number = static_cast<int>(lasting<Process>().devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, Needs::Start, [&] { *device = device_at(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return enter(__func__, Needs::Start, [&] {
    require(name != nullptr && room > 0);
    std::snprintf(name, static_cast<size_t>(room), "Simulated sm_%d", device_at(device).capability);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return enter(__func__, Needs::Start, [&] {
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
      // Those of a GTX 1070, an RTX 3060 and an H100, and otherwise few, so that small tests reach the large tiles.
      const std::map<int, int> known = {{61, 15}, {86, 28}, {90, 132}};
      const auto found = known.find(device_at(device).capability);
      *value = found != known.end() ? found->second : 2;
      return;
    }
    const bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    require(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    *value = is_major ? device_at(device).capability / 10 : device_at(device).capability % 10;
  });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return enter(__func__, Needs::Start, [&] { *bytes = device_at(device).total_bytes; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return enter(__func__, Needs::Start, [&] { (*context = &device_at(device))->is_retained = true; });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return enter(__func__, Needs::Start, [&] {
    require_live(context);
    require(stack.depth < std::ssize(stack.contexts));
    stack.contexts[stack.depth++] = context;
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return enter(__func__, Needs::Start, [&] {
    CUcontext top = &current_context();
    --stack.depth;
    if (context != nullptr) *context = top;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return enter(__func__, Needs::Start, [&] {
    if (context != nullptr) require_live(context);
    stack.depth = std::max(stack.depth - 1, 0);
    if (context != nullptr) stack.contexts[stack.depth++] = context;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return enter(__func__, Needs::Start, [&] { *context = stack.depth > 0 ? &current_context() : nullptr; });
}

CUresult cuCtxSynchronize() {
  return enter(__func__, Needs::Context, [] { finish_all(current_context()); });
}
