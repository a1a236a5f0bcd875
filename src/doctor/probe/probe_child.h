// The child process of a probe. Its arguments are orders, each a verb and its operands:
//   set FOLDER       SetDllDirectory
//   add FOLDER       AddDllDirectory
//   load MODE NAME   MODE is the flags of LoadLibraryEx, or elsewhere a sum of kBindNow and kBindGlobal
//   find SYMBOL      in the library of the last load
//   import NAME DIR  a module, with that folder last in sys.path. Only Python takes this one
// After each load, find or import it prints a line: kProbeMark, and then nothing for a success, or else the system's
// error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone::doctor {

inline constexpr std::string_view kProbeMark = "loadstone-probe:";
inline constexpr uint32_t kBindNow = 1;
inline constexpr uint32_t kBindGlobal = 2;

// This argument makes `loadstone` act as the child process. The orders follow it.
inline constexpr std::string_view kProbeCommand = "--probe-child";

// Ends the process without running the libraries' finalizers, which are no part of loading.
[[noreturn]] void obey_probe_orders(const std::vector<std::string>& orders);

// Returns the child process as a program for `python -c`, since an extension needs its interpreter's symbols and
// folders.
std::string probe_child_in_python();

}  // namespace loadstone::doctor
