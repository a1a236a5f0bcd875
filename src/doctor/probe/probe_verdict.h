#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

struct RealLoad {
  Dependency dependency;
  std::string error;   // Empty if it succeeded.
  std::string output;  // All that the child process printed.
  bool conclusive;     // False if the real host would do something first that the probe did not.
};

// Gives real loads the last word. An error that they disprove becomes a warning, and each that fails has an error.
void apply_real_loads(const Machine& machine, const std::vector<RealLoad>& loads, Diagnosis& diagnosis);

}  // namespace loadstone::doctor
