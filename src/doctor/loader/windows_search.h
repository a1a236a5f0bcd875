// The folders that Windows searches, by Microsoft's "Dynamic-link library search order".
#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

inline constexpr uint32_t kAlteredSearchPath = 0x8;
inline constexpr uint32_t kSearchDllFolder = 0x100;
inline constexpr uint32_t kSearchProgramFolder = 0x200;
inline constexpr uint32_t kSearchAddedFolders = 0x400;
inline constexpr uint32_t kSearchSystem32 = 0x800;
inline constexpr uint32_t kSearchDefaultFolders = 0x1000;
// This is doctor's own value, not a flag of Windows. It searches the library's folder and then the standard order.
inline constexpr uint32_t kEitherSearchPath = 0x9;

// The flags of LoadLibraryEx with which this host makes a request for a path.
uint32_t load_flags(const Host& host, Method method);

// Windows uses one search order for a library and all its dependencies. `dll_folder` is the folder of the library that
// was requested.
SearchOrder windows_search_order(const Machine& machine, const Host& host, uint32_t flags,
                                 const std::string& dll_folder);

}  // namespace loadstone::doctor
