#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/loader/host.h"
#include "doctor/message/load_failure.h"

namespace loadstone::doctor {

// The options as the user gives them. A path may be one of this computer or, with `root`, one of the examined machine.
struct Options {
  std::string target;
  std::optional<std::string> error;    // A pasted error message, which doctor parses.
  std::optional<LoadFailure> failure;  // Takes the place of `error` when the caller knows which load failed.
  bool repaired = false;               // Files have been changed since that failure, so it may be cured.
  std::optional<HostKind> host;
  std::string program;
  std::vector<std::string> added_folders;
  std::string root;
  std::optional<std::string> path;
  bool clean = false;
};

}  // namespace loadstone::doctor
