// How .NET finds the library that a DllImport names.
#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

// Returns the file names that .NET tries, in order.
std::vector<std::string> dll_import_names(System system, const std::string& name);

// Tries the host's native folders, the assembly's folder and then the system's own search, and moves on after any
// failure. Returns the link of the candidate that loads, or else of the first one that exists.
int load_dll_import(const Loader& loader, Process& process, const Request& request);

}  // namespace loadstone::doctor
