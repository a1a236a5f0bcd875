#pragma once

#include <cstdint>
#include <string>

namespace loadstone::platform {

struct LoadSettings {
  uint32_t windows_flags = 0;  // Those of LoadLibraryEx.
  bool bind_now = true;        // RTLD_NOW
  bool global = false;         // RTLD_GLOBAL
};

struct LoadResult {
  void* handle = nullptr;
  uint32_t windows_error = 0;
  std::string error;  // The system's words, when there is no handle.
};

// Loads a library, by path or by bare name.
LoadResult load_library(const std::string& name, const LoadSettings& settings);
// Loads a library of the system or of a driver by its bare name. On Windows, PATH and the current folder are left out.
LoadResult load_driver_library(const std::string& name);
void unload_library(void* library);

// Null if the library has no such symbol.
void* find_symbol(void* library, const std::string& name);

// Looks in the program and in the libraries that it has loaded. Null if none has the symbol.
void* find_loaded_symbol(const std::string& name);

// SetDllDirectory and AddDllDirectory. Other systems have neither, and there they do nothing.
void set_library_folder(const std::string& folder);
void add_library_folder(const std::string& folder);

}  // namespace loadstone::platform
