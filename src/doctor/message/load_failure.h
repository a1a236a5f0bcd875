#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/loader/host.h"
#include "doctor/vendors/messages.h"

namespace loadstone::doctor {

// The possible spellings of one name or path, likeliest first. A pasted message gives several when a line break falls
// inside the name, because the break may or may not stand for a space.
using Spellings = std::vector<std::string>;

// What is known about a load that has failed, from a pasted error message or from the code that attempted it.
struct LoadFailure {
  Spellings library;  // The library that failed to load: a path, a file name, or a name without its extension.
  Spellings program;
  Spellings environment;  // From a Python traceback: a site-packages folder, or else the last source file.
  std::string symbol;     // An entry point that was not found.
  std::string crashed_module;
  std::optional<HostKind> host;
  // ONNX Runtime called the system's loader, so the host's own search, such as .NET's probing, does not apply.
  bool asked_by_ort = false;

  const Reason* reason = nullptr;  // Null unless there is a message.
  std::optional<platform::System> system;
  Version crashed_version;
  uint32_t built_for_node = 0;   // The NODE_MODULE_VERSION of the add-on.
  std::string absent;            // The file name that the loader did not find.
  std::string undefined;         // The symbol or symbol version that the loader did not find.
  Spellings loaded_copy;         // The library that lacks that version.
  std::vector<Spellings> files;  // Every library and program that the message names.

  // Whether the name of its reason fits the pattern.
  bool is(std::string_view names) const;

  // Returns the library's name without its folder, or an empty string if the library is unknown.
  std::string library_name() const;
  // The same, or else the name of the module that crashed.
  std::string failed_name() const;
};

}  // namespace loadstone::doctor
