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

// For a build whose CUDA has dropped the machine's GPU.
void advise_older_cuda(const Evidence& evidence, const Dependency& dependency, const OldGpu& gpu, Problem& problem);

// If the lack of this library or symbol in that file is a known fault, sets the fix and returns true.
bool advise_known_fault(const Evidence& evidence, const std::string& lacking, const std::string& file,
                        Problem& problem);

// What the names in a message tell by themselves. `absent` is the library that may be missing.
std::optional<LikelyCause> known_cause(const Machine& machine, System system, const std::string& absent,
                                       const LoadFailure& failure);

// Sets the problem's fix to one command, which --script runs too. An empty command is left out.
void set_fix(Problem& problem, std::string fix, const std::string& command);

// If the library is there under a name that the loader does not try, returns the problem that says so.
std::optional<Problem> misnamed_library(const Evidence& evidence, const Dependency& dependency);

// What a link or a module lacks, and the links to the libraries that should have had it.
struct Lack {
  std::string user;  // The file that needs it. Empty if the host asks for it.
  std::vector<std::string> symbols;
  std::vector<std::string> versions;
  std::vector<Dependency> suspects;  // The likeliest first.
};

enum class LackCause { HiddenCopy, OtherSpelling, Other };

// Follows a lack to its cause. Sets the problem's fix, and may change its culprits and add to its message, which on
// entry is one sentence without its full stop.
LackCause explain_lack(const Evidence& evidence, const Dependency& dependency, const Lack& lack, Problem& problem);

}  // namespace loadstone::doctor
