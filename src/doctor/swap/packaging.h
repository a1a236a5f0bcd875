// Detects the ways of building or packaging an application that conflict with changing its files.
#pragma once

#include <string>

#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// Throws if the path is a signed package or lies in one, whose signature a change would break.
void refuse_signed_package(const Machine& machine, const std::string& path);

// The .NET project whose build writes this folder. Empty if there is none.
std::string project_that_builds(const Disk& disk, const std::string& folder);

}  // namespace loadstone::doctor
