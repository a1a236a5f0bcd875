// Which installed package a file belongs to.
#pragma once

#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

struct Package {
  enum class Manager { Pip, Conda, Dpkg, Npm, NuGet };

  Manager manager;
  std::string name;
  std::string version;  // May be empty.
  std::string prefix;   // The conda environment.
};

// "the package numpy 1.26.4"
std::string to_string(const Package& package);

// Every package whose list of files has this one. More than one means that they have overwritten each other.
std::vector<Package> owners_of(const Evidence& evidence, const std::string& file);

// "libtorch.so (of the package torch 2.4.0)", or the file's name alone.
std::string name_with_owner(const Evidence& evidence, const std::string& file);

// Each is empty if the package's manager has no such command.
std::string reinstall_command(const Evidence& evidence, const Package& package);
// Installs a requirement, in pip's notation, with the manager of that package.
std::string install_command(const Evidence& evidence, const Package& beside, const std::string& requirement);

}  // namespace loadstone::doctor
