// The builds of our library and our Python package that a swap can draw on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "doctor/binary/binary.h"
#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// Returns the name that `make dist` gives a target, such as "windows-x86" or "linux-musl-x64".
std::string platform_name(Format format, Architecture architecture, CLibrary library = CLibrary::Glibc);

// The platform that a library is for. Empty if the file does not show it.
std::string platform_of(const Binary& library);

bool is_released_platform(const std::string& platform);

struct AvailableBuilds {
  std::map<std::string, std::string> libraries;  // By platform.
  std::vector<std::string> python_extensions;    // Each lies in a complete copy of the package.
  std::string command;
};

// Finds the builds in `folder`, if one is given, and then those that came with this program. Throws if the folder has
// none.
AvailableBuilds find_builds(const std::string& folder);

}  // namespace loadstone::doctor
