#include "base/platform/process.h"

#include <cstdlib>
#include <ctime>
#include <thread>

#include "base/platform/files.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace loadstone::platform {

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
