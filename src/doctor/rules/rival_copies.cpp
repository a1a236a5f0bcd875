// A process has one library of each name. So the copy that one package loads first is given to every other package.
#include <map>
#include <set>

#include "base/format.h"
#include "doctor/binary/symbol_names.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"

namespace loadstone::doctor {
namespace {

// The folder of the npm or Python package that has the file. Empty if it is in none.
std::string package_folder(const std::string& file) {
  size_t start = 0;
  for (const std::string_view marker : {"/node_modules/", "-packages/"}) {
    if (const size_t at = file.rfind(marker); at != file.npos) start = std::max(start, at + marker.size());
  }
  if (start == 0) return "";
  if (file[start] == '@') start = file.find('/', start) + 1;
  const std::string folder = file.substr(0, file.find('/', start));
  return folder.ends_with(".libs") ? folder.substr(0, folder.size() - 5) : folder;
}

// What the importer needs and the rival lacks, to follow "which". Empty if it would serve.
std::string shortcoming(const Dependency& dependency, const Binary& rival) {
  const Binary& user = *dependency.importer()->binary;
  if (crashes_on_runtime(user, dependency.library(), rival))
    return message("is version {}, where it needs {} or later", rival.version.first(2), kRuntimeForConstantMutex);
  std::vector<std::string> lacking;
  for (const Import& import : user.imports) {
    if (import.library != dependency.link().name) continue;
    for (const std::string& symbol : import.symbols) {
      if (!rival.exports.has(symbol)) lacking.push_back(readable_symbol(symbol));
    }
    for (const std::string& version : import.versions) {
      if (!has(rival.defined_versions, version)) lacking.push_back(version);
    }
  }
  for (const Reference& reference : user.references) {
    if (dependency.module()->binary->exports.has(reference.name) && !rival.exports.has(reference.name))
      lacking.push_back(readable_symbol(reference.name));
  }
  return lacking.empty() ? "" : "lacks " + list_some(lacking, 1);
}

}  // namespace

void check_rival_copies(const Evidence& evidence, std::vector<Problem>& problems) {
  // The copies from outside any package that packages load, by name, each with one such package.
  std::multimap<std::string, std::pair<std::string, std::string>> borrowed;
  std::set<std::string> seen;
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Module* module = dependency.module();
    if (module == nullptr || !package_folder(module->path).empty() || package_folder(dependency.start().name).empty())
      return;
    if (seen.insert(module->path).second)
      borrowed.insert({fold_case(dependency.library()), {module->path, package_folder(dependency.start().name)}});
  });
  seen.clear();
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const HostKind host = dependency.host().kind;
    const Module* module = dependency.module();
    if ((host != HostKind::Node && host != HostKind::Python) || module == nullptr || module->binary == nullptr ||
        dependency.link().timing != Timing::Import || dependency.link().broken() || dependency.link().optional ||
        dependency.process().links[dependency.process().start_of(module->via)].timing == Timing::Program)
      return;
    const std::string own = package_folder(dependency.start().name);
    std::vector<std::pair<std::string, std::string>> rivals;
    for (const std::string& copy : evidence.copies.named(dependency.library()))
      rivals.emplace_back(copy, package_folder(copy));
    for (auto [next, end] = borrowed.equal_range(fold_case(dependency.library())); next != end; ++next)
      rivals.push_back(next->second);
    for (const auto& [rival, theirs] : rivals) {
      const Binary& binary = evidence.disk().binary(rival);
      if (theirs.empty() || theirs == own || &binary == module->binary || !binary.sound() ||
          !binary.fits(dependency.process().architecture))
        continue;
      const std::string fault = shortcoming(dependency, binary);
      if (fault.empty() || !seen.insert(rival).second) continue;
      const std::string first = base_name(own.empty() ? dependency.start().name : own);
      Problem problem{Kind::Shadowed,
                      Severity::Warning,
                      message("{} may not load after {}.", base_name(dependency.start().name), base_name(theirs)),
                      {dependency.culprit({rival})},
                      message("If {} is loaded first, {} gets its {}, which {}:", base_name(theirs), dependency.asker(),
                              dependency.library(), fault),
                      message("load {} before {}, upgrade {}, or use them in separate processes", first,
                              base_name(theirs), base_name(theirs))};
      problem.reason = fault.starts_with("lacks") ? "missing-export|undefined-symbol|symbol-version|old-libstdc++"
                                                  : "initializer|crash";
      problems.push_back(std::move(problem));
    }
  });
}

}  // namespace loadstone::doctor
