// Libraries that load, and lack a symbol or a symbol version.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

// Names another copy that has what is missing, or else says what kind to look for.
void advise_other_copy(const Evidence& evidence, const Dependency& dependency, Problem& problem) {
  const Link& link = dependency.link();
  for (const std::string& path : evidence.copies.named(dependency.library())) {
    const Binary& binary = evidence.disk().binary(path);
    const bool complete =
        std::ranges::all_of(link.missing_symbols, [&](const std::string& name) { return binary.exports.has(name); }) &&
        std::ranges::all_of(link.missing_versions,
                            [&](const std::string& name) { return has(binary.defined_versions, name); });
    if (!complete || !evidence.serves(dependency, path) || evidence.disk().same(path, dependency.module()->path))
      continue;
    problem.culprits[0].found.push_back(path);
    problem.fix = message("use {}, which is complete", evidence.spell(path));
    return;
  }
  const std::string& first = link.missing_symbols.empty() ? link.missing_versions[0] : link.missing_symbols[0];
  if (first.starts_with("OrtSessionOptionsAppendExecutionProvider_")) {
    problem.fix =
        "use the package that has this provider, such as Microsoft.ML.OnnxRuntime.Gpu or .DirectML, and no other "
        "native one";
  } else if (first == "RegisterCustomOps") {
    problem.fix = "use a build that is made as a custom operator library";
  } else if (first.starts_with("VERS_")) {
    problem.fix =
        message("use ONNX Runtime {}, or build {} again with the one you have", first.substr(5), dependency.asker());
  } else if (matches(first, "GLIBCXX_*|CXXABI_*")) {
    const auto& python = evidence.application.python;
    problem.fix = "install a newer libstdc++";
    if (python && is_within(dependency.module()->path, python->conda_prefix)) {
      problem.commands = {evidence.command(
          {"conda", "install", "--prefix", evidence.spell(python->conda_prefix), "conda-forge::libstdcxx"})};
      problem.installs.commands = problem.commands;
    }
  } else {
    problem.fix = message("use the release of {} that {} was built with", dependency.library(),
                          dependency.importer() != nullptr ? dependency.asker() : "the program");
  }
}

Problem incomplete_library(const Evidence& evidence, const Dependency& dependency) {
  const Link& link = dependency.link();
  const Module& module = *dependency.module();
  std::vector<std::string> names = link.missing_versions;
  for (const std::string& symbol : link.missing_symbols)
    names.push_back(symbol.starts_with('#') ? "ordinal " + symbol.substr(1) : symbol);
  Problem problem{Kind::MissingSymbol,
                  dependency.severity(),
                  evidence.headline(
                      dependency, link.missing_symbols.empty() || !link.missing_symbols[0].starts_with('#') ? 127 : 0),
                  {dependency.culprit({module.path})}};
  if (link.starts_a_load() && link.timing != Timing::Delayed)
    problem.headline = message("{} will load, but lacks an entry point.", dependency.library());
  problem.message = message("{} needs {}{} from {}, and this copy does not have {}:", dependency.asker(),
                            link.missing_versions.empty() ? "" : "the symbol version ", list_some(names, 3),
                            dependency.library(), names.size() == 1 ? "it" : "them");
  if (link.tolerated) {
    problem.severity = Severity::Warning;
    problem.headline.clear();
    problem.fix = "update Wine, which lets the library load and stops the program at such a call";
  } else if (names[0].starts_with("GLIBC_") && is_c_library(dependency.library())) {
    const Version newest = Version::in(std::ranges::max(names, {}, Version::in));
    problem.kind = Kind::OsTooOld;
    problem.message = message("{} needs {}, and this machine has {}:", dependency.asker(),
                              newest.known() ? message("glibc {}", newest) : message("a glibc with {}", names[0]),
                              evidence.machine.linux_loader(dependency.host().architecture).version);
    problem.fix = "use a newer distribution or base image, or a build for an older glibc";
  } else if (evidence.machine.windows() && module.system && identify(dependency.library()).product == nullptr) {
    problem.kind = Kind::OsTooOld;
    problem.fix = "update Windows, or use a build that is made for this release of it";
  } else {
    advise_other_copy(evidence, dependency, problem);
  }
  return problem;
}

// In ELF any library may define a symbol, so the one at fault is known only from a version or by elimination.
Problem undefined_symbols(const Evidence& evidence, const Dependency& dependency) {
  const Module& module = *dependency.module();
  const std::string name = base_name(module.path);
  std::vector<std::string> symbols;
  for (const Reference& reference : module.unresolved) add_once(symbols, reference.name);
  std::vector<int> suspects;
  for (const int link : module.links) {
    const Link& import = dependency.process().links[link];
    const std::string& library = module.unresolved[0].library;
    if (import.module != kNone && !import.starts_a_load() &&
        (library.empty() ? !ships_with_linux(import.name) : import.name == library))
      suspects.push_back(link);
  }

  const bool certain = module.unresolved_stops_load && !dependency.simulation.scenario.may_prepare_search;
  Problem problem{Kind::MissingSymbol,
                  certain ? dependency.severity() : Severity::Warning,
                  module.unresolved_stops_load ? evidence.headline(dependency, 0) : "",
                  {dependency.culprit()}};
  if (!problem.is_error()) problem.headline = replace_all(problem.headline, " will not ", " may not ");
  problem.message = message("{} uses {}, which no library that it loads defines.", name, list_some(symbols, 3));
  if (!module.unresolved_stops_load) problem.message += " It loads only with lazy binding, and stops at such a call.";
  problem.fix = message("use the releases of its libraries that {} was built with", name);
  if (suspects.size() == 1) {
    const Dependency suspect{dependency.simulation, dependency.simulation_index, suspects[0]};
    problem.culprits = {suspect.culprit({suspect.module()->path})};
    problem.fix = message("use the release of {}{} that {} was built with", suspect.library(),
                          module.unresolved[0].library.empty() ? " (a guess: it needs no other)" : "", name);
  }
  if (dependency.host().program.empty())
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
    if (dependency.module()->via == dependency.link_index && !dependency.module()->unresolved.empty())
      problems.push_back(undefined_symbols(evidence, dependency));
  });
}

}  // namespace loadstone::doctor
