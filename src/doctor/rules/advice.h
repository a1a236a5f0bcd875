#pragma once

#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

// Says why the loader's search misses a copy of a library, and how to make it find that copy.
struct Unreached {
  std::string cause;  // A clause that follows "but".
  std::string fix;
  std::vector<std::string> commands;
};

Unreached explain_unreached(const Evidence& evidence, const Dependency& dependency, const std::string& copy);

// Sets the problem's fix, commands and installs: how to get the libraries, which are all of one product.
// `installed` is another release that the machine has, if any.
void advise_install(const Evidence& evidence, const Dependency& dependency, const Version& installed, Problem& problem);

}  // namespace loadstone::doctor
