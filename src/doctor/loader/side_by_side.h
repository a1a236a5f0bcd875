#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// A side-by-side assembly: DLLs that a manifest binds by name, before any folder is searched.
struct SideBySideAssembly {
  std::string folder;              // This is empty for an assembly that is assumed to be part of Windows.
  std::vector<std::string> files;  // In folded case.
  bool shared = false;
};

// The assemblies that a module's manifest needs, whether embedded or, for a program, in a file beside it.
std::vector<std::string> assemblies_of(const Disk& disk, const std::string& module);

// Looks in WinSxS, then beside the module. It goes by name and architecture, not by version or key.
std::optional<SideBySideAssembly> find_assembly(const Machine& machine, const std::string& name,
                                                const std::string& module_folder, Architecture process);

}  // namespace loadstone::doctor
