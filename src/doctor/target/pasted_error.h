#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "doctor/loader/host.h"

namespace loadstone::doctor {

inline constexpr size_t kLongestPastedError = 1 << 20;

// The ways to read a name or path. There are several if a line ends within it, which may or may not have been a space.
using Readings = std::vector<std::string>;

// What an error message says about where to look.
struct Clue {
  Readings library;  // The one whose load failed: a path, a file name, or a name without its extension.
  Readings program;
  Readings environment;  // A site-packages folder from a traceback.
  std::string symbol;    // An entry point that was not found.
  std::string crashed_module;
  std::optional<HostKind> host;
  bool asked_by_ort = false;

  std::string library_name() const;
};

// Takes UTF-8 or UTF-16, with lines wrapped anywhere. Nothing if the text is not about loading a library.
std::optional<Clue> read_pasted_error(std::string_view bytes);

}  // namespace loadstone::doctor
