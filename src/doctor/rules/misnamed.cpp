// A library that is there, under a name that the loader does not try.
#include "base/format.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"

namespace loadstone::doctor {
namespace {

// Says why the file is not found for the link, or returns nothing if it is another library.
std::string difference(const Evidence& evidence, const Dependency& dependency, const std::string& file) {
  const std::string wanted = dependency.library();
  const std::string name = base_name(file);
  const std::string& imported_as = dependency.link().request.imported_as;
  if (name == wanted) return "";
  if (fold_case(name) == fold_case(wanted)) return "Its name differs in letter case, which counts on this system";
  if (evidence.disk().binary(file).own_name == wanted) return "The link of that name to this file is missing";
  if (imported_as.ends_with(".dll") && is_within(file, evidence.application.folder))
    return message("DllImport names \"{}\", and none of the names that .NET makes of that fits this file", imported_as);
  if (dependency.link().starts_a_load() && wanted.ends_with(".so") && name.starts_with(wanted + "."))
    return "Only the name with a version exists, since the other comes with a development package";
  return "";
}

// A program that unpacks its libraries may give each a temporary name, which its imports do not follow.
std::optional<Problem> unpacked_under_another_name(const Evidence& evidence, const Dependency& dependency) {
  if (dependency.importer() == nullptr) return std::nullopt;
  const std::string wanted = dependency.library();
  const std::string start = wanted.substr(0, wanted.find('.'));
  for (const std::string& file : evidence.disk().match(folder_of(dependency.importer()->path), start + "*")) {
    if (!matches(base_name(file).substr(start.size()), "########*") || !evidence.serves(dependency, file)) continue;
    return Problem{Kind::MissingLibrary,
                   dependency.severity(),
                   evidence.headline(dependency, 126),
                   {dependency.culprit({file})},
                   message("{} needs {}, which was unpacked under a temporary name:", dependency.asker(), wanted),
                   message("have it unpacked as {}, or put a copy of that name in a folder on {}", wanted,
                           evidence.machine.path_name())};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Problem> misnamed_library(const Evidence& evidence, const Dependency& dependency) {
  if (std::optional<Problem> problem = unpacked_under_another_name(evidence, dependency)) return problem;
  if (evidence.machine.windows() || evidence.machine.clean) return std::nullopt;
  const std::string wanted = dependency.library();
  const std::string& imported_as = dependency.link().request.imported_as;
  for (const std::string& file :
       evidence.copies.with_stem(identify(imported_as.ends_with(".dll") ? imported_as : wanted).stem)) {
    const std::string cause = difference(evidence, dependency, file);
    if (cause.empty() || !evidence.serves(dependency, file)) continue;
    const bool searched = std::ranges::any_of(*dependency.link().searched, [&](const SearchLocation& place) {
      return evidence.disk().same(place.folder, folder_of(file));
    });
    const std::string destination = evidence.destination(dependency.link().searched);
    const bool beside = searched && (destination.empty() || !evidence.machine.protects(file));
    if (!beside && destination.empty()) continue;

    const std::string path = join_path(beside ? folder_of(file) : destination, wanted);
    Problem problem{Kind::MissingLibrary,
                    dependency.severity(),
                    evidence.headline(dependency, 0),
                    {dependency.culprit({file})},
                    message("{} needs {}. {}:", dependency.asker(), wanted, cause),
                    "add a link of that name"};
    if (imported_as.ends_with(".dll"))
      problem.fix = message("update the package of {}, or {}", dependency.asker(), problem.fix);
    problem.commands = {
        evidence.command({"ln", "-sfn", beside ? base_name(file) : evidence.spell(file), evidence.spell(path)})};
    problem.steps = {{path, file}};
    return problem;
  }
  return std::nullopt;
}

}  // namespace loadstone::doctor
