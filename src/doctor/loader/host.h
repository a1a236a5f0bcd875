#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

enum class HostKind { Exe, Python, DotNet, DotNetFramework, Node, Java, Packaged };

// The values of --host, in the order of HostKind.
inline constexpr std::string_view kHostNames[] = {"exe",  "python", "dotnet",  "dotnet-framework",
                                                  "node", "java",   "packaged"};

// The process that loads the library.
struct Host {
  HostKind kind = HostKind::Exe;
  std::string reason;  // Why doctor chose this kind of host.
  Architecture architecture = Architecture::Unknown;
  bool architecture_known = false;  // If this is false, `architecture` is the likeliest guess.
  // What the program or its entry assembly is built for, even if this machine cannot run that.
  Architecture built_for = Architecture::Unknown;
  std::string program;  // Empty if it is not known.
  std::string program_folder;
  // From AddDllDirectory in Python, and otherwise from SetDllDirectory.
  std::vector<std::string> added_folders;
  // On Linux, folders that the launcher of a bundle or a JDK, or the extensions of a wheel, put first in the search.
  std::vector<std::string> bundled_folders;
  // A library that the process is known to have loaded before any other.
  std::string loaded_first;
  // Before 3.8, Python loads extensions with the altered search path.
  bool searches_path_for_extensions = false;

  // A packaged application's own folder, then those of the packages that it depends on.
  std::vector<std::string> package_graph;
  bool package_supplies_runtime = false;  // It depends on VCLibs, which Windows installs with it.

  // .NET: where it looks for what DllImport names. Empty for any other host.
  std::string assembly_folder;
  std::vector<std::string> native_folders;

  // The folders whose files are deployed with the application.
  std::vector<std::string> own_folders;
};

}  // namespace loadstone::doctor
