#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/loader/host.h"

namespace loadstone::doctor {

// The possible spellings of one name or path, likeliest first. A pasted message gives several when a line break falls
// inside the name, because the break may or may not stand for a space.
using Spellings = std::vector<std::string>;

// What is known about a load that has failed, from a pasted error message or from the code that attempted it.
struct LoadFailure {
  Spellings library;  // The library that failed to load: a path, a file name, or a name without its extension.
  Spellings program;
  Spellings environment;  // A site-packages folder from a Python traceback.
  std::string symbol;     // An entry point that was not found.
  std::string crashed_module;
  std::optional<HostKind> host;
  // ONNX Runtime called the system's loader, so the host's own search, such as .NET's probing, does not apply.
  bool asked_by_ort = false;

  // Returns the library's name without its folder, or an empty string if the library is unknown.
  std::string library_name() const;
};

}  // namespace loadstone::doctor
