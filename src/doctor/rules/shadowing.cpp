// A library that loads, but from the wrong place.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

// The application's own file of this name, if the site got another.
std::string passed_copy(const Evidence& evidence, const Site& site) {
  const Application& application = evidence.application;
  const Module& winner = *site.module();
  const auto passed = [&](const std::string& path) {
    return evidence.disk().is_file(path) && !evidence.disk().same(path, winner.path) &&
           fold_case(base_name(path)) == fold_case(site.library()) && evidence.serves(site, path) &&
           evidence.disk().binary(path).size != winner.binary->size;
  };
  if (passed(site.link().request.expected)) return site.link().request.expected;
  if (is_within(winner.path, application.folder)) return "";
  if (passed(application.file)) return application.file;
  // An environment holds many packages' private copies.
  if (application.python) return "";
  for (const std::string& path :
       application.scan.libraries.empty() ? std::vector<std::string>() : evidence.copies.named(site.library())) {
    if (is_within(path, application.folder) && passed(path)) return path;
  }
  return "";
}

void check_winner(const Evidence& evidence, const Site& site, std::vector<Problem>& problems) {
  const std::string& winner = site.module()->path;
  const Role role = role_of(site.library());
  const bool windows_own_ort = role == Role::Ort && is_within(winner, evidence.machine.windows_folder);
  const bool of_the_system = is_known_dll(fold_case(site.library())) || site.link().reason == "an API set";
  const std::string shipped = of_the_system || role == Role::VisualCpp ? "" : passed_copy(evidence, site);
  if (shipped.empty() && !windows_own_ort) return;

  const bool matters =
      (role == Role::Ort && (!shipped.empty() || !site.host().assembly_folder.empty())) || site.link().broken();
  Problem problem{Kind::Shadowed,
                  matters ? site.severity() : Severity::Warning,
                  message("The wrong {} will load.", site.library()),
                  {site.culprit({winner})}};
  const std::string whose = windows_own_ort ? message("Windows' own {}", site.library())
                                            : message("a {} from elsewhere ({})", site.library(), site.link().reason);
  const bool tried_first = std::ranges::any_of(site.process().links, [&](const Link& other) {
    return other.abandoned && fold_case(base_name(other.name)) == fold_case(site.library());
  });
  if (!shipped.empty()) problem.culprits[0].found.push_back(shipped);

  if (tried_first) {
    problem.message = message("The application's copy fails to load, so .NET goes on to {}:", whose);
    problem.fix = "mend what stops the application's copy";
  } else if (shipped.empty()) {
    problem.message =
        message("{} gets {}, an old build without GPU providers, since the application has none:", site.asker(), whose);
    advise_install(evidence, site, {}, problem);
  } else {
    problem.message = message("{} gets {}, and not the application's:", site.asker(), whose);
    problem.fix = "take the other copy off the search path, or put the application's before it";
  }

  std::string source = shipped;
  for (const std::string& copy : source.empty() ? evidence.copies.named(site.library()) : std::vector<std::string>()) {
    if (source.empty() && evidence.serves(site, copy)) source = copy;
  }
  // Only a folder that comes before the winner's can help.
  auto earlier = std::make_shared<std::vector<Place>>();
  for (const Place& place : *site.link().searched) {
    if (evidence.disk().same(place.folder, folder_of(winner)) || place.folder.empty()) break;
    earlier->push_back(place);
  }
  const std::string destination = evidence.destination(earlier);
  if (!tried_first && !source.empty() && !destination.empty() && destination != folder_of(source)) {
    const std::vector<std::string> providers =
        role == Role::Ort ? evidence.disk().match(folder_of(source), "*onnxruntime_providers_*")
                          : std::vector<std::string>();
    problem.fix = message("copy {}{} to {}", evidence.spell(source), providers.empty() ? "" : " and its providers",
                          evidence.spell(destination));
    problem.steps = {{join_path(destination, base_name(source)), source}};
    for (const std::string& provider : providers) {
      if (has_library_name(provider)) problem.steps.push_back({join_path(destination, base_name(provider)), provider});
    }
  }
  problems.push_back(std::move(problem));
}

}  // namespace

void check_shadowing(const Evidence& evidence, std::vector<Problem>& problems) {
  evidence.for_each_site([&](const Site& site) {
    const Module* module = site.module();
    if (module == nullptr || module->binary == nullptr || site.link().name != site.library()) return;
    if (module->via == site.link_index || !site.link().request.expected.empty()) check_winner(evidence, site, problems);
    if (site.link().reason != "the current folder") return;
    const auto on_path = [&](const PathEntry& entry) {
      return evidence.disk().is_file(join_path(entry.folder, site.library()));
    };
    if (std::ranges::any_of(evidence.machine.path, on_path)) return;
    problems.push_back(
        {Kind::NotOnSearchPath,
         Severity::Warning,
         "",
         {site.culprit({module->path})},
         message("{} is found only in the current folder, so it will not load when the program starts from another:",
                 site.library()),
         message("copy it to {}", evidence.spell(evidence.destination(site.link().searched)))});
  });
}

}  // namespace loadstone::doctor
