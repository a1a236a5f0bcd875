#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

// One process to simulate. Its host starts, and then makes these requests.
struct Scenario {
  Host host;
  std::vector<Request> requests;
  // The provider of ONNX Runtime that the user named: a path, or a bare name for the one beside ONNX Runtime.
  std::string provider;
  // Any other library that the user named. It counts as required wherever it is requested.
  std::string named;
  // The code of the library's package may first load other libraries or extend the search path, which doctor cannot
  // see.
  bool may_prepare_search = false;
  // This scenario repeats another in a process of a different architecture, because the real one is unknown.
  bool alternative = false;
};

struct Simulation {
  Scenario scenario;
  Process process;
};

// Simulates the scenario, including the loads that the loaded libraries make at run time.
Simulation simulate(const Machine& machine, const Scenario& scenario);

// Whether two file names mean the same library, if one lacks its prefix or extension.
bool same_library(std::string_view a, std::string_view b);

}  // namespace loadstone::doctor
