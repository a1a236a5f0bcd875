#include "cuda/driver/driver.h"

#include <array>

#include "base/format.h"
#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cuda/ptx.h"

namespace loadstone::cuda {
namespace {

constexpr int kOldestDriver = 11000;
constexpr int kOldestCapability = 61;

std::string installation_advice() {
  if (platform::this_system() == platform::System::Windows) return "Install NVIDIA's driver";
  std::error_code ignored;
  if (std::filesystem::exists("/.dockerenv", ignored) || std::filesystem::exists("/run/.containerenv", ignored))
    return "Start the container with --gpus all";
  if (contains(lower_case(platform::read_system_file("/proc/sys/kernel/osrelease")), "microsoft"))
    return "Under WSL2, install NVIDIA's driver on Windows, and none in Linux";
  return "Install NVIDIA's driver";
}

// It is never unloaded, since the driver leaves threads and exit handlers behind.
void* open_library() {
  if (!has_ptx())
    fail(ErrorCode::ProviderFail, "this build has no CUDA, which needs 64-bit Windows, or Linux with glibc");
  const std::string name = platform::this_system() == platform::System::Windows ? "nvcuda.dll" : "libcuda.so.1";
  const platform::LoadResult library = platform::load_driver_library(name);
  if (library.handle == nullptr) {
    fail(ErrorCode::ProviderFail, "NVIDIA's driver, {}, does not load ({}). {}", name, printable(library.error),
         installation_advice());
  }
  return library.handle;
}

template <class Function>
void find_function(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(platform::find_symbol(library, name));
  if (function == nullptr) fail(ErrorCode::ProviderFail, "NVIDIA's driver lacks {}. Install it again", name);
}

[[noreturn]] void fail_for_stub() {
  fail(
      ErrorCode::ProviderFail,
      "the libcuda that was found is the toolkit's stub, and not NVIDIA's driver. Take its folder, named stubs, out of "
      "LD_LIBRARY_PATH");
}

std::string checked_version(void* library) {
  Functions functions;
  find_function(library, "cuDriverGetVersion", functions.cuDriverGetVersion);
  int version = 0;
  if (functions.cuDriverGetVersion(&version) == Result::StubLibrary) fail_for_stub();
  const std::string text = message("{}.{}", version / 1000, version % 1000 / 10);
  if (version < kOldestDriver) {
    fail(ErrorCode::ProviderFail,
         "NVIDIA's driver is for CUDA {}, and 11.0 is needed. Update it to release 450 or later", text);
  }
  return text;
}

std::string generation_of(int capability) {
  constexpr std::array<std::pair<int, std::string_view>, 10> kFirsts = {{{130, "later than Blackwell"},
                                                                         {100, "Blackwell"},
                                                                         {90, "Hopper"},
                                                                         {89, "Ada Lovelace"},
                                                                         {80, "Ampere"},
                                                                         {75, "Turing"},
                                                                         {70, "Volta"},
                                                                         {60, "Pascal"},
                                                                         {50, "Maxwell"},
                                                                         {0, "Kepler"}}};
  return std::string(std::ranges::find_if(kFirsts, [&](auto first) { return capability >= first.first; })->second);
}

}  // namespace

std::string driver_version() { return checked_version(open_library()); }

const Driver& Driver::started() {
  static const Driver* const kDriver = new Driver;
  kDriver->origin_.require_this_process();
  return *kDriver;
}

Driver::Driver() {
  void* library = open_library();
  checked_version(library);
#define LOADSTONE_FIND(name, ...) find_function(library, #name, functions_.name);
  LOADSTONE_CUDA_FUNCTIONS(LOADSTONE_FIND)
#undef LOADSTONE_FIND
  check(functions_.cuInit(0), "starting");
  static const gpu::ExitWatch watch;
  int count = 0;
  check(functions_.cuDeviceGetCount(&count), "counting the devices");
  if (count == 0) check(Result::NoDevice, "counting the devices");
  for (int ordinal = 0; ordinal < count; ++ordinal) devices_.push_back(describe(ordinal));
}

int Driver::device_handle(int ordinal) const {
  int handle = 0;
  check(functions_.cuDeviceGet(&handle, ordinal), "finding a device");
  return handle;
}

int Driver::property(int ordinal, DeviceProperty which) const {
  int value = 0;
  check(functions_.cuDeviceGetAttribute(&value, which, device_handle(ordinal)), "describing a device");
  return value;
}

int Driver::capability(int ordinal) const {
  return 10 * property(ordinal, DeviceProperty::CapabilityMajor) + property(ordinal, DeviceProperty::CapabilityMinor);
}

CudaGpuInfo Driver::describe(int ordinal) const {
  constexpr std::string_view kDoing = "describing a device";
  const int handle = device_handle(ordinal);
  std::array<char, 256> name{};
  size_t bytes = 0;
  check(functions_.cuDeviceGetName(name.data(), name.size() - 1, handle), kDoing);
  check(functions_.cuDeviceTotalMem_v2(&bytes, handle), kDoing);
  const int number = capability(ordinal);
  CudaGpuInfo info = {printable(name.data()), message("{}.{}", number / 10, number % 10), generation_of(number),
                      static_cast<int64_t>(bytes)};
  if (number < kOldestCapability) {
    info.refusal = message("its compute capability is {}, and 6.1 is needed, as in a GTX 10", info.compute_capability);
  }
  return info;
}

void Driver::check(Result result, std::string_view doing) const {
  constexpr ErrorCode kCode = ErrorCode::ProviderFail;
  if (result == Result::Success) return;
  const char* name = nullptr;
  functions_.cuGetErrorName(result, &name);
  const std::string error = name != nullptr ? printable(name) : message("error {}", static_cast<int>(result));
  switch (result) {
    case Result::OutOfMemory:
      fail(kCode, "out of GPU memory while {}. Use smaller inputs, close other sessions, or use the CPU.", doing);
    case Result::StubLibrary: fail_for_stub();
    case Result::NoDevice:
      if (const std::string visible = platform::environment_variable("CUDA_VISIBLE_DEVICES"); !visible.empty())
        fail(kCode, "NVIDIA's driver finds no GPU among those of CUDA_VISIBLE_DEVICES={}", printable(visible));
      fail(kCode, "NVIDIA's driver finds no GPU");
    case Result::NotInitialized:
      fail(kCode, "CUDA does not start ({}), as in a process that was forked after CUDA had started. Use spawn", error);
    case Result::SystemDriverMismatch:
      fail(kCode, "NVIDIA's library and kernel module are of different releases. Restart the machine");
    case Result::JitCompilerNotFound:
      fail(kCode, "NVIDIA's driver lacks its compiler of PTX, libnvidia-ptxjitcompiler. Install the whole driver");
    case Result::IllegalAddress:
    case Result::LaunchTimeout:
    case Result::LaunchFailed:
      fail(kCode, "CUDA gave {} while {}, perhaps for earlier work. It cannot be used again in this process.", error,
           doing);
    default: fail(kCode, "CUDA gave {} while {}.", error, doing);
  }
}

}  // namespace loadstone::cuda
