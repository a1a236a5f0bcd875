#include "doctor/swap/requirements.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

bool satisfies_clause(const Version& version, std::string_view clause) {
  const Version bound = Version::in(clause);
  const bool equal = (clause.ends_with(".*") ? version.first(bound.count) : version) == bound;
  if (clause.starts_with("==")) return equal;
  if (clause.starts_with("!=")) return !equal;
  if (clause.starts_with("~="))
    return bound.count > 1 && version >= bound && version.first(bound.count - 1) == bound.first(bound.count - 1);
  if (clause.starts_with("<")) return version < bound || (equal && clause.starts_with("<="));
  if (clause.starts_with(">")) return version > bound || (equal && clause.starts_with(">="));
  return true;
}

}  // namespace

std::vector<Requirement> requirements_of(const Disk& disk, const std::string& info_folder) {
  constexpr std::string_view kField = "requires-dist:";
  std::vector<Requirement> requirements;
  for (const std::string& header : disk.read_lines(join_path(info_folder, "METADATA"))) {
    if (header.empty()) break;  // The description follows.
    const std::string line = lower_case(header);
    if (!line.starts_with(kField)) continue;
    const std::string_view text = trim(std::string_view(line).substr(0, line.find(';')).substr(kField.size()));
    const size_t name_end = std::min(text.find_first_of(" ([<>=!~@"), text.size());
    requirements.push_back(
        {replace_all(replace_all(text.substr(0, name_end), "-", "_"), ".", "_"),
         std::string(trim(text.substr(contains(text, "]") ? text.find(']') + 1 : name_end), " ()"))});
  }
  return requirements;
}

std::vector<std::string> specifiers_for(const Disk& disk, const std::string& packages,
                                        const std::string& distribution) {
  std::vector<std::string> specifiers;
  for (const std::string& folder : disk.match(packages, "*.dist-info")) {
    for (const auto& [name, specifier] : requirements_of(disk, folder)) {
      if (name == distribution) specifiers.push_back(specifier);
    }
  }
  return specifiers;
}

bool satisfies(const Version& version, const std::string& specifier) {
  return std::ranges::all_of(split(specifier, ","),
                             [&](const std::string& clause) { return satisfies_clause(version, trim(clause)); });
}

}  // namespace loadstone::doctor
