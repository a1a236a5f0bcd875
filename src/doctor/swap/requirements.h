// What the packages of a Python environment require of one another.
#pragma once

#include <string>
#include <vector>

#include "doctor/binary/version.h"
#include "doctor/machine/disk.h"

namespace loadstone::doctor {

// The specifiers, such as ">=1.17,!=1.20.0", with which installed packages require a distribution. Its name is in lower
// case, with underscores. Conditions such as the version of Python are left out.
std::vector<std::string> specifiers_for(const Disk& disk, const std::string& packages, const std::string& distribution);

// Compares only the release numbers, and ignores suffixes such as "rc1".
bool satisfies(const Version& version, const std::string& specifier);

}  // namespace loadstone::doctor
