#include "base/platform/dynamic_library.h"

#include "base/format.h"
#include "base/platform/files.h"

#ifdef _WIN32
#include <windows.h>

#include <psapi.h>
#else
#include <dlfcn.h>
#endif

namespace loadstone::platform {

#ifdef _WIN32
namespace {

// Null on a Windows 7 without KB2533623, which also refuses the flags LOAD_LIBRARY_SEARCH_*.
auto find_add_dll_directory() {
  using AddDirectory = void*(WINAPI*)(const wchar_t*);
  return reinterpret_cast<AddDirectory>(find_symbol(GetModuleHandleW(L"kernel32.dll"), "AddDllDirectory"));
}

}  // namespace

LoadResult load_library(const std::string& name, const LoadSettings& settings) {
  HMODULE library = LoadLibraryExW(path_from_text(name).make_preferred().c_str(), nullptr, settings.windows_flags);
  if (library != nullptr) return {library};
  const uint32_t code = GetLastError();
  return {nullptr, code, message("error {}", code)};
}

LoadResult load_driver_library(const std::string& name) {
  if (find_add_dll_directory() != nullptr) return load_library(name, {LOAD_LIBRARY_SEARCH_DEFAULT_DIRS});
  std::wstring folder(MAX_PATH, L'\0');
  folder.resize(GetSystemDirectoryW(folder.data(), MAX_PATH));
  return load_library(text_of_path(folder) + "/" + name, {LOAD_WITH_ALTERED_SEARCH_PATH});
}

void* find_symbol(void* library, const std::string& name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name.c_str()));
}

void unload_library(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }

void* find_loaded_symbol(const std::string& name) {
  std::vector<HMODULE> modules(4096);
  DWORD bytes = 0;
  K32EnumProcessModules(GetCurrentProcess(), modules.data(), static_cast<DWORD>(modules.size() * sizeof(HMODULE)),
                        &bytes);
  modules.resize(std::min<size_t>(modules.size(), bytes / sizeof(HMODULE)));
  for (HMODULE module : modules) {
    if (void* symbol = find_symbol(module, name)) return symbol;
  }
  return nullptr;
}

void set_library_folder(const std::string& folder) {
  SetDllDirectoryW(path_from_text(folder).make_preferred().c_str());
}

void add_library_folder(const std::string& folder) {
  if (const auto add = find_add_dll_directory()) add(path_from_text(folder).make_preferred().c_str());
}
#else
LoadResult load_library(const std::string& name, const LoadSettings& settings) {
  const int mode = (settings.bind_now ? RTLD_NOW : RTLD_LAZY) | (settings.global ? RTLD_GLOBAL : RTLD_LOCAL);
  if (void* library = dlopen(name.c_str(), mode)) return {library};
  const char* reason = dlerror();
  return {nullptr, 0, reason != nullptr ? reason : "no reason given"};
}

LoadResult load_driver_library(const std::string& name) { return load_library(name, {}); }

void* find_symbol(void* library, const std::string& name) { return dlsym(library, name.c_str()); }

void unload_library(void* library) { dlclose(library); }

void* find_loaded_symbol(const std::string& name) { return dlsym(RTLD_DEFAULT, name.c_str()); }

void set_library_folder(const std::string&) {}

void add_library_folder(const std::string&) {}
#endif

}  // namespace loadstone::platform
