#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"
#include "doctor/loader/process.h"

namespace loadstone::doctor {

enum class Kind {
  MissingLibrary,
  NotOnSearchPath,
  WrongVersion,
  OldVcRuntime,
  Shadowed,
  PackageConflict,
  MissingSymbol,
  WrongArchitecture,
  OsTooOld,
  LoaderPolicy,
  DamagedFile,
  GpuDriver,
  ProbeFailed,
  ReportedFailure,
};

inline constexpr std::string_view kKindNames[] = {
    "missing-library",  "not-on-search-path", "wrong-version",      "old-vc-runtime",   "shadowed",
    "package-conflict", "missing-symbol",     "wrong-architecture", "os-too-old",       "loader-policy",
    "damaged-file",     "gpu-driver",         "probe-failed",       "reported-failure",
};

enum class Severity { Warning, Error };

// A library at fault.
struct Culprit {
  std::string library;
  std::vector<std::string> needed_by;
  std::vector<std::string> found;  // Related copies.
  int simulation = kNone;
  int link = kNone;
  std::string good_copy;  // One that would serve in place of those.
};

// What --fix or a swap does to one file. Any file at `path` is renamed to a backup, and `source` or `content` is put
// there.
struct Step {
  std::string path;
  std::string source;
  std::string content;  // If not empty, it is written instead of the source's own.

  friend bool operator==(const Step&, const Step&) = default;
};

// What --script does about a problem.
struct Installs {
  std::vector<std::string> commands;
  std::vector<std::string> wheels;
  // Where the wheels' libraries go. It is empty if the host searches no folder that we may write to.
  std::string folder;
  std::string parts_folder;     // Where cuDNN's sublibraries go, if Windows searches another folder for them.
  std::string redistributable;  // The architecture of the Visual C++ Redistributable to install.
};

// A cause that fits a message, and that the files do not confirm.
struct LikelyCause {
  std::string kind;
  std::string text;
  std::string check;  // How to tell it from the others.
  std::string fix;
};

// One cause, with every library that it affects. Texts are single lines, and hold names as they are, unescaped.
struct Problem {
  Kind kind;
  Severity severity = Severity::Error;
  std::string headline;  // What fails because of it. May be empty for a warning.
  std::vector<Culprit> culprits;
  std::string message;  // If this ends in a colon, reports list the culprits' `found` after it.
  std::string fix;
  std::vector<std::string> commands;  // For the machine's shell.
  std::vector<Step> steps;
  Installs installs;
  std::string swap_command;  // Not empty where replacing ONNX Runtime is a second fix.

  bool general = false;              // Nothing better is known than a fix that would go for any such fault.
  std::string reason;                // A pattern for the Reasons that it leads to, where its kind does not tell.
  std::vector<std::string> symbols;  // The symbols and symbol versions that are missing, as the files spell them.
  std::string ort_requirement;       // The build of ONNX Runtime that the fix changes to.
  std::vector<LikelyCause> likely_causes;

  bool is_error() const { return severity == Severity::Error; }
  // For a warning that a message or a real load has confirmed.
  void confirm() {
    severity = Severity::Error;
    headline = headline.empty() ? culprits[0].library + " will not load." : replace_all(headline, " may ", " will ");
  }
};

}  // namespace loadstone::doctor
