#pragma once

#include <string>

#include "doctor/options.h"

namespace loadstone::cli {

struct SwapArguments {
  doctor::Options options;
  std::string from;
  bool dry_run = false;
  bool yes = false;
  bool undo = false;
};

// Returns the exit status.
int swap_command(const SwapArguments& arguments, bool json);

}  // namespace loadstone::cli
