#pragma once

#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

// Why the search for the site's library does not reach a copy, and what would make it.
struct Unreached {
  std::string cause;  // A clause that follows "but".
  std::string fix;
  std::vector<std::string> commands;
};

Unreached explain_unreached(const Evidence& evidence, const Site& site, const std::string& copy);

// Sets the problem's fix, commands and installs: how to get the libraries, which are all of one product.
// `installed` is another release that the machine has, if any.
void advise_install(const Evidence& evidence, const Site& site, const Version& installed, Problem& problem);

}  // namespace loadstone::doctor
