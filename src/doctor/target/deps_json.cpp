#include "doctor/target/deps_json.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

using Document = nlohmann::json;

// Returns an empty object if the key is missing or its value is not an object.
const Document& object_at(const Document& parent, const char* key) {
  static const Document empty = Document::object();
  const auto found = parent.find(key);
  return found != parent.end() && found->is_object() ? *found : empty;
}

std::string string_at(const Document& parent, const char* key) {
  const auto found = parent.find(key);
  return found != parent.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

std::vector<NativeAsset> DepsJson::assets_for(const std::vector<std::string>& runtimes) const {
  const auto rank = [&](const NativeAsset& asset) {
    return asset.runtime.empty() ? 0 : std::ranges::find(runtimes, asset.runtime) - runtimes.begin();
  };
  std::map<std::string, ptrdiff_t> best;
  for (const NativeAsset& asset : assets) {
    ptrdiff_t& known = best.try_emplace(asset.package, std::ssize(runtimes) - 1).first->second;
    known = std::min(known, rank(asset));
  }
  std::vector<NativeAsset> chosen;
  for (const NativeAsset& asset : assets) {
    if (rank(asset) == best[asset.package]) chosen.push_back(asset);
  }
  return chosen;
}

std::optional<DepsJson> read_deps_json(std::string_view bytes) {
  const Document document = Document::parse(decode_text(bytes), nullptr, false, true);
  if (!document.is_object()) return std::nullopt;
  DepsJson deps;
  const std::string target = string_at(object_at(document, "runtimeTarget"), "name");
  if (contains(target, "/")) deps.runtime = base_name(target);
  const Document& targets = object_at(document, "targets");
  for (const auto& [name, packages] : targets.items()) {
    if ((targets.contains(target) && name != target) || !packages.is_object()) continue;
    for (const auto& [package, parts] : packages.items()) {
      deps.packages.push_back(package);
      for (const auto& [path, details] : object_at(parts, "runtimeTargets").items()) {
        if (lower_case(string_at(details, "assetType")) == "native")
          deps.assets.push_back({package, path, string_at(details, "rid")});
      }
      for (const auto& [path, details] : object_at(parts, "native").items())
        deps.assets.push_back({package, base_name(path)});
    }
  }
  std::erase_if(deps.assets, [](const NativeAsset& asset) { return !has_library_name(asset.path); });
  return deps;
}

}  // namespace loadstone::doctor
