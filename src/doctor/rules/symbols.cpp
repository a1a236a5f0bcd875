// Libraries that load, and lack a symbol or a symbol version.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

Problem incomplete_library(const Evidence& evidence, const Dependency& dependency) {
  const Link& link = dependency.link();
  const Module& module = *dependency.module();
  std::vector<std::string> names = link.missing_versions;
  names.insert(names.end(), link.missing_symbols.begin(), link.missing_symbols.end());
  Problem problem{Kind::MissingSymbol,
                  dependency.severity(),
                  evidence.headline(
                      dependency, link.missing_symbols.empty() || !link.missing_symbols[0].starts_with('#') ? 127 : 0),
                  {dependency.culprit({module.path})}};
  if (link.starts_a_load() && link.timing != Timing::Delayed)
    problem.headline = message("{} will load, but lacks an entry point.", dependency.library());
  problem.symbols = names;
  problem.message = message("{} needs {}{} from {}, and this copy does not have {}", dependency.asker(),
                            link.missing_versions.empty() ? "" : "the symbol version ", list_symbols(names, 3),
                            dependency.library(), names.size() == 1 ? "it" : "them");
  if (link.tolerated) {
    problem.severity = Severity::Warning;
    problem.headline.clear();
    problem.message += ":";
    problem.fix = "update Wine, which lets the library load and stops the program at such a call";
  } else if (names[0].starts_with("GLIBC_") && is_c_library(dependency.library())) {
    const Version newest = Version::in(std::ranges::max(names, {}, Version::in));
    problem.kind = Kind::OsTooOld;
    problem.message = message("{} needs {}, and this machine has {}:", dependency.asker(),
                              newest.known() ? message("glibc {}", newest) : message("a glibc with {}", names[0]),
                              evidence.machine.linux_loader(dependency.host().architecture).version);
    problem.fix =
        message("use a newer distribution or base image, or a build of {} for an older glibc",
                dependency.importer() != nullptr ? name_with_owner(evidence, dependency.importer()->path) : "it");
  } else if (evidence.machine.windows() && module.system && identify(dependency.library()).product == nullptr) {
    problem.kind = Kind::OsTooOld;
    problem.message += ":";
    problem.fix = "update Windows, or use a build that is made for this release of it";
  } else {
    const std::string user = dependency.importer_path();
    explain_lack(evidence, dependency, {user, link.missing_symbols, link.missing_versions, {dependency}}, problem);
  }
  return problem;
}

// In ELF any library may define a symbol, so the one at fault is known only from a version or by elimination.
Problem undefined_symbols(const Evidence& evidence, const Dependency& dependency) {
  const Module& module = *dependency.module();
  const std::string name = base_name(module.path);
  std::vector<std::string> symbols;
  for (const Reference& reference : module.unresolved) add_once(symbols, reference.name);
  Lack lack{module.path, symbols};
  const std::string& library = module.unresolved[0].library;
  for (const int index : dependency.process().closure(dependency.link().module)) {
    for (const int link : dependency.process().modules[index].links) {
      const Dependency suspect{dependency.simulation, dependency.simulation_index, link};
      if (suspect.module() == nullptr || suspect.module()->binary == nullptr || suspect.link().starts_a_load())
        continue;
      if (library.empty() ? !ships_with_linux(suspect.library()) : suspect.library() == library)
        lack.suspects.push_back(suspect);
    }
  }

  const bool certain = module.unresolved_stops_load && !dependency.simulation.scenario.may_prepare_search;
  Problem problem{
      Kind::MissingSymbol,
      certain ? dependency.severity() : Severity::Warning,
      module.unresolved_stops_load ? evidence.headline(dependency, 0) : message("{} may stop at a call.", name),
      {dependency.culprit()}};
  if (!problem.is_error()) problem.headline = replace_all(problem.headline, " will not ", " may not ");
  problem.symbols = symbols;
  problem.message = message("{} uses {}, which no library that it loads defines", name, list_symbols(symbols, 3));
  if (!module.unresolved_stops_load) problem.message += ". It loads only with lazy binding, and stops at such a call";
  const LackCause cause = explain_lack(evidence, dependency, lack, problem);
  // A program that was linked with the hidden copy does make those calls. And where the library that should have a
  // symbol is plainly the wrong one, no package's code will bring another.
  if (module.binary->program && cause == LackCause::HiddenCopy) problem.confirm();
  if (module.unresolved_stops_load && cause != LackCause::Other && dependency.severity() == Severity::Error)
    problem.confirm();
  if (problem.general && dependency.host().program.empty())
    problem.fix += ". If the program that loads it defines them, name that with --exe";
  return problem;
}

}  // namespace

void check_symbols(const Evidence& evidence, std::vector<Problem>& problems) {
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Link& link = dependency.link();
    if (dependency.module() == nullptr) return;
    const bool old_runtime =
        role_of(dependency.library()) == Role::VisualCpp && !link.tolerated && dependency.importer() != nullptr;
    if ((!link.missing_symbols.empty() || !link.missing_versions.empty()) && !old_runtime) {
      problems.push_back(incomplete_library(evidence, dependency));
    }
    // A JDK's libraries call into others that it loads for all of them first.
    const bool bound_later = evidence.application.is_jdk && !dependency.module()->unresolved_stops_load;
    if (dependency.module()->via == dependency.link_index && !dependency.module()->unresolved.empty() && !bound_later)
      problems.push_back(undefined_symbols(evidence, dependency));
  });
}

}  // namespace loadstone::doctor
