#include "base/platform/process.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "base/arithmetic.h"
#include "base/platform/files.h"

#ifdef _WIN32
#include <windows.h>

#include <bit>
#else
#include <sched.h>
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace loadstone::platform {
namespace {

#ifdef __linux__
int limit_to_quota(int processors) {
  const auto limit = [&](const std::string& quota) {
    processors = std::min(processors, processors_in_quota(quota).value_or(processors));
  };
  // Version 2: this process's group and each above it. In a container, that is often just the root.
  const std::string groups = "\n" + read_system_file("/proc/self/cgroup");
  const size_t line = groups.find("\n0::");
  std::string group = line == std::string::npos ? "" : groups.substr(line + 4, groups.find('\n', line + 1) - line - 4);
  while (true) {
    limit(read_system_file(("/sys/fs/cgroup" + group + "/cpu.max").c_str()));
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) break;
    group.resize(slash);
  }
  // Version 1.
  limit(read_system_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") +
        read_system_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  return processors;
}
#endif

}  // namespace

int64_t process_number() {
#ifdef _WIN32
  return GetCurrentProcessId();
#else
  return getpid();
#endif
}

uint32_t thread_number() { return std::hash<std::thread::id>()(std::this_thread::get_id()) & INT32_MAX; }

int64_t coarse_milliseconds() {
#ifdef _WIN32
  return static_cast<int64_t>(GetTickCount64());
#else
  timespec now{};
#ifdef __APPLE__
  clock_gettime(CLOCK_MONOTONIC_RAW_APPROX, &now);
#else
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#endif
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
#endif
}

void write_to_debugger([[maybe_unused]] std::string_view text) {
#ifdef _WIN32
  OutputDebugStringW(path_from_text(text).c_str());
#endif
}

int usable_processors() {
  auto processors = static_cast<int>(std::thread::hardware_concurrency());
#if defined(__linux__)
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) processors = CPU_COUNT(&set);
  processors = limit_to_quota(processors);
#elif defined(_WIN32)
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed != all) {
    processors = std::popcount(allowed);
  }
#endif
  return std::max(processors, 1);
}

std::optional<int> processors_in_quota(std::string_view quota_and_period) {
  const char* end = quota_and_period.data() + quota_and_period.size();
  int64_t quota = 0;
  int64_t period = 0;
  const char* separator = std::from_chars(quota_and_period.data(), end, quota).ptr;
  if (quota <= 0 || separator == end) return std::nullopt;
  std::from_chars(separator + 1, end, period);
  if (period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), 1 << 20));
}

std::string environment_variable(const char* name) {
#ifdef _WIN32
  const wchar_t* value = _wgetenv(path_from_text(name).c_str());
  return value != nullptr ? text_of_path(value) : "";
#else
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
#endif
}

std::filesystem::path own_program() {
#if defined(_WIN32)
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  return path;
#elif defined(__APPLE__)
  std::string path(4096, '\0');
  auto size = static_cast<uint32_t>(path.size());
  return _NSGetExecutablePath(path.data(), &size) == 0 ? path.c_str() : "";
#else
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error);
#endif
}

System this_system() {
#if defined(_WIN32)
  return System::Windows;
#elif defined(__APPLE__)
  return System::MacOs;
#else
  return System::Linux;
#endif
}

}  // namespace loadstone::platform
