// The builds of our library and our Python package that a swap can draw on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "doctor/binary/binary.h"
#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// As `make dist` names its targets: "windows-x86", "linux-musl-x64" and so on.
std::string platform_name(Format format, Architecture architecture, CLibrary library = CLibrary::Glibc);

// The platform that a library is for. Empty if the file does not show it.
std::string platform_of(const Binary& library);

bool is_released_platform(const std::string& platform);

struct Supply {
  std::map<std::string, std::string> libraries;  // By platform.
  std::vector<std::string> python_extensions;    // Each is in a whole package.
  std::string command;
};

// Those in `folder`, if that is not empty, and then those that came with this program. Throws if the folder has none.
Supply find_supply(const std::string& folder);

}  // namespace loadstone::doctor
