// A library that loads, but from the wrong place.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

// Returns the application's own copy of the library, if the loader picked another one.
std::string passed_copy(const Evidence& evidence, const Dependency& dependency) {
  const Application& application = evidence.application;
  const Module& winner = *dependency.module();
  const auto passed = [&](const std::string& path) {
    return evidence.disk().is_file(path) && !evidence.disk().same(path, winner.path) &&
           fold_case(base_name(path)) == fold_case(dependency.library()) && evidence.serves(dependency, path) &&
           evidence.disk().binary(path).size != winner.binary->size;
  };
  if (passed(dependency.link().request.expected)) return dependency.link().request.expected;
  if (is_within(winner.path, application.folder)) return "";
  if (passed(application.file)) return application.file;
  // A Python environment and node_modules hold many packages' private copies, which are not meant to be shared.
  if (application.python || application.host.kind == HostKind::Node) return "";
  for (const std::string& path :
       application.scan.libraries.empty() ? std::vector<std::string>() : evidence.copies.named(dependency.library())) {
    if (is_within(path, application.folder) && passed(path)) return path;
  }
  return "";
}

void check_winner(const Evidence& evidence, const Dependency& dependency, std::vector<Problem>& problems) {
  const std::string& winner = dependency.module()->path;
  const Role role = role_of(dependency.library());
  const bool windows_own_ort = role == Role::Ort && is_within(winner, evidence.machine.windows_folder);
  const bool of_the_system = is_known_dll(fold_case(dependency.library())) || dependency.link().reason == "an API set";
  const std::string shipped = of_the_system || role == Role::VisualCpp ? "" : passed_copy(evidence, dependency);
  if (shipped.empty() && !windows_own_ort) return;

  const bool matters = (role == Role::Ort && (!shipped.empty() || !dependency.host().assembly_folder.empty())) ||
                       dependency.link().broken();
  Problem problem{Kind::Shadowed,
                  matters ? dependency.severity() : Severity::Warning,
                  message("The wrong {} will load.", dependency.library()),
                  {dependency.culprit({winner})}};
  const std::string whose = windows_own_ort
                                ? message("Windows' own {}", dependency.library())
                                : message("a {} from elsewhere ({})", dependency.library(), dependency.link().reason);
  const bool tried_first = std::ranges::any_of(dependency.process().links, [&](const Link& other) {
    return other.abandoned && fold_case(base_name(other.name)) == fold_case(dependency.library());
  });
  if (!shipped.empty()) problem.culprits[0].found.push_back(shipped);

  if (tried_first) {
    problem.message = message("The application's copy fails to load, so .NET goes on to {}:", whose);
    problem.fix = "mend what stops the application's copy";
  } else if (shipped.empty()) {
    problem.message = message(
        "{} gets {}, an old build without GPU providers, since the application has none:", dependency.asker(), whose);
    advise_install(evidence, dependency, {}, problem);
  } else {
    problem.message = message("{} gets {}, and not the application's:", dependency.asker(), whose);
    problem.fix = "take the other copy off the search path, or put the application's before it";
  }

  std::string source = shipped;
  for (const std::string& copy :
       source.empty() ? evidence.copies.named(dependency.library()) : std::vector<std::string>()) {
    if (source.empty() && evidence.serves(dependency, copy)) source = copy;
  }
  const std::string destination = evidence.destination(dependency.places_before_winner(evidence.disk()));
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
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Module* module = dependency.module();
    if (module == nullptr || module->binary == nullptr || dependency.link().name != dependency.library()) return;
    if (module->via == dependency.link_index || !dependency.link().request.expected.empty())
      check_winner(evidence, dependency, problems);
    if (dependency.link().reason != "the current folder") return;
    const auto on_path = [&](const PathEntry& entry) {
      return evidence.disk().is_file(join_path(entry.folder, dependency.library()));
    };
    if (std::ranges::any_of(evidence.machine.path, on_path)) return;
    problems.push_back(
        {Kind::NotOnSearchPath,
         Severity::Warning,
         "",
         {dependency.culprit({module->path})},
         message("{} is found only in the current folder, so it will not load when the program starts from another:",
                 dependency.library()),
         message("copy it to {}", evidence.spell(evidence.destination(dependency.link().searched)))});
  });
}

}  // namespace loadstone::doctor
