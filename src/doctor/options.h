#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/loader/host.h"

namespace loadstone::doctor {

// As the user gives them. A path may be this computer's, or with `root` that machine's.
struct Options {
  std::string target;
  std::optional<std::string> error;
  std::optional<HostKind> host;
  std::string program;
  std::vector<std::string> added_folders;
  std::string root;
  std::optional<std::string> path;
  bool clean = false;
};

}  // namespace loadstone::doctor
