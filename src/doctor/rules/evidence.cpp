#include "doctor/rules/evidence.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/binary/symbol_names.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/reported_failure.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {

std::string Dependency::library() const { return base_name(link().name); }

std::string Dependency::asker() const {
  if (importer() != nullptr) return base_name(importer()->path);
  return link().request.asker.empty() ? "The program" : link().request.asker;
}

Severity Dependency::severity() const {
  // Another copy of most libraries will do, but another ONNX Runtime lacks the application's providers.
  const bool replaced = start().abandoned && role_of(start().name) != Role::Ort;
  return link().optional || replaced ? Severity::Warning : Severity::Error;
}

Culprit Dependency::culprit(std::vector<std::string> found) const {
  return {library(), process().chain_to(link_index), std::move(found), simulation_index, link_index};
}

SearchOrder Dependency::places_before_winner(const Disk& disk) const {
  auto earlier = std::make_shared<std::vector<SearchLocation>>();
  for (const SearchLocation& place : *link().searched) {
    if (disk.same(place.folder, folder_of(module()->path)) || place.folder.empty()) break;
    earlier->push_back(place);
  }
  return earlier;
}

int Dependency::cuda_release() const {
  int of_process = 0;
  for (const Link& other : process().links) {
    const Identity identity = identify(base_name(other.name));
    if (identity.role() != Role::Cuda || identity.release == 0 || identity.stem == "cufft") continue;
    if (other.importer == link().importer) return identity.release;
    if (of_process == 0) of_process = identity.release;
  }
  return of_process;
}

void Evidence::for_each_dependency(FunctionRef<void(const Dependency&)> visit) const {
  for (int simulation = 0; simulation < std::ssize(simulations); ++simulation) {
    if (simulations[simulation].scenario.alternative) continue;
    for (int link = 0; link < std::ssize(simulations[simulation].process.links); ++link)
      visit({simulations[simulation], simulation, link});
  }
}

std::string Evidence::headline(const Dependency& dependency, int windows_error) const {
  const Link& start = dependency.start();
  const std::string name = base_name(start.name);
  if (start.timing == Timing::Program && !dependency.host().program.empty()) return message("{} will not start.", name);
  if (start.timing == Timing::Delayed) {
    return message("{} will fail when it first calls {}.", base_name(dependency.process().modules[start.importer].path),
                   name);
  }
  const std::string code = machine.windows() && windows_error != 0 ? message(" (error {})", windows_error) : "";
  return message("{} will not load{}{}.", name, machine.clean ? " on a new machine" : "", code);
}

std::string Evidence::destination(const SearchOrder& places) const {
  std::string outside;
  for (const SearchLocation& place : *places) {
    const bool inside = is_within(disk().look(place.folder).physical, disk().look(application.folder).physical);
    const bool lasting = place.accepts_copies || (inside && place.role == machine.path_name() && !machine.clean);
    if (!lasting || Disk::is_in_jar(place.folder + "/") || machine.protects_folder(place.folder)) continue;
    if (inside) return disk().look(place.folder).path;
    if (outside.empty()) outside = disk().look(place.folder).path;
  }
  // A virtual environment shares its base interpreter with others, so avoid copying into that folder. On Windows, it is
  // sometimes the only folder that works.
  const bool shared = application.python && application.python->virtual_environment && !machine.windows();
  return shared ? "" : outside;
}

bool Evidence::serves(const Dependency& dependency, const std::string& path) const {
  const Binary& binary = disk().binary(path).slice_for(dependency.process().architecture);
  const auto exported = [&](const std::string& symbol) { return binary.exports.has(symbol); };
  return binary.sound() && (binary.format == Format::Pe) == machine.windows() &&
         binary.fits(dependency.process().architecture) &&
         (binary.reexports || binary.wine_builtin || std::ranges::all_of(dependency.link().wanted_symbols, exported));
}

std::string Evidence::command(const std::vector<std::string>& words) const {
  return shell_command(machine.system, words);
}

std::string Evidence::pip(std::vector<std::string> words) const {
  return pip_command(machine, application, std::move(words));
}

std::string list_some(const std::vector<std::string>& names, size_t most) {
  if (names.size() <= most + 1) return join_words(names);
  return message("{} and {} more", join({names.begin(), names.begin() + static_cast<ptrdiff_t>(most)}, ", "),
                 names.size() - most);
}

std::string list_symbols(const std::vector<std::string>& symbols, size_t most) {
  std::vector<std::string> names;
  for (const std::string& symbol : symbols) add_once(names, readable_symbol(symbol));
  return list_some(names, most);
}

std::vector<Problem> find_problems(const Evidence& evidence) {
  std::vector<Problem> problems;
  for (const auto rule :
       {check_unusable_files, check_absent_libraries, check_vc_runtime, check_shadowing, check_symbols, check_gpu,
        check_packages, check_extensions, check_java, check_node, check_rival_copies, check_signatures}) {
    rule(evidence, problems);
  }
  std::ranges::stable_partition(problems, &Problem::is_error);
  std::set<std::pair<Kind, std::string>> seen;
  for (Problem& problem : problems) {
    std::erase_if(problem.culprits, [&](const Culprit& culprit) {
      const bool about_a_file = problem.kind == Kind::DamagedFile && !culprit.found.empty();
      return !seen.emplace(problem.kind, about_a_file ? culprit.found[0] : fold_case(culprit.library)).second;
    });
  }
  std::erase_if(problems, [](const Problem& problem) { return problem.culprits.empty(); });
  weigh_failure(evidence.application.failure, problems);
  reconcile_fixes(evidence, problems);
  return problems;
}

}  // namespace loadstone::doctor
