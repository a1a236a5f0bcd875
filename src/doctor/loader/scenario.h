#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

// One process to follow: its host starts, and makes these requests.
struct Scenario {
  Host host;
  std::vector<Request> requests;
  // The provider of ONNX Runtime that the user named: a path, or a bare name for the one beside ONNX Runtime.
  std::string provider;
  // Another library that the user named. It is required, wherever it turns up.
  std::string named;
  // Its package's own code may load libraries or extend the search first, which we cannot see.
  bool may_prepare_search = false;
  // The same application in a process of another architecture, where the real one is unknown.
  bool alternative = false;
};

struct Trial {
  Scenario scenario;
  Process process;
};

// Also follows what the loaded libraries load while they run.
Trial simulate(const Machine& machine, const Scenario& scenario);

// Whether two file names mean the same library, if one lacks its prefix or extension.
bool same_library(std::string_view a, std::string_view b);

}  // namespace loadstone::doctor
