// How .NET finds the library that a DllImport names.
#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

// The file names that it tries, in order.
std::vector<std::string> dll_import_names(System system, const std::string& name);

// Tries the host's native folders, the assembly's folder and then the system's own search. Any failure moves on to the
// next. Returns the link of the one that loads, or else of the first that exists.
int load_dll_import(const Loader& loader, Process& process, const Request& request);

}  // namespace loadstone::doctor
