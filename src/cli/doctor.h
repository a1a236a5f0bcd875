#pragma once

#include <string>

#include "doctor/options.h"

namespace loadstone::cli {

struct DoctorArguments {
  doctor::Options options;  // An `error` of "-" stands for standard input.
  std::string environment;  // The target, unless an option leads to another. `python -m loadstone` gives it.
  bool tree = false;
  std::string html;
  bool probe = false;
  int probe_limit = 30;
  std::string script;
  bool fix = false;
  bool yes = false;
  bool undo = false;
};

// Returns the exit status.
int doctor_command(const DoctorArguments& arguments, bool json);

}  // namespace loadstone::cli
