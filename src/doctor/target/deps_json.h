#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone::doctor {

struct NativeAsset {
  std::string package;
  std::string path;     // Relative to the application's folder.
  std::string runtime;  // Its runtime identifier. Empty in a build for one runtime, which puts it beside the assembly.
};

// What a .NET application's deps.json says about native code.
struct DepsJson {
  std::vector<std::string> packages;  // "Name/1.2.3"
  std::vector<NativeAsset> assets;
  std::string runtime;  // The runtime identifier, in a build for one runtime.

  // Returns each package's assets for the first of these runtime identifiers that the package supports.
  std::vector<NativeAsset> assets_for(const std::vector<std::string>& runtimes) const;
};

// Returns nothing if the text is not JSON.
std::optional<DepsJson> read_deps_json(std::string_view bytes);

}  // namespace loadstone::doctor
