// What the packages of a Python environment require of one another.
#pragma once

#include <string>
#include <vector>

#include "doctor/binary/version.h"
#include "doctor/machine/disk.h"

namespace loadstone::doctor {

// Conditions, such as an extra or the version of Python, are left out.
struct Requirement {
  std::string name;       // In lower case, with underscores.
  std::string specifier;  // Such as ">=1.17,!=1.20.0".
};

std::vector<Requirement> requirements_of(const Disk& disk, const std::string& info_folder);

// Those with which installed packages require a distribution.
std::vector<std::string> specifiers_for(const Disk& disk, const std::string& packages, const std::string& distribution);

// Compares only the release numbers, and ignores suffixes such as "rc1".
bool satisfies(const Version& version, const std::string& specifier);

}  // namespace loadstone::doctor
