// The input of the rules, and the helpers that they share for wording their messages.
#pragma once

#include "base/function_ref.h"
#include "doctor/rules/copies.h"
#include "doctor/rules/problem.h"

namespace loadstone::doctor {

// Refers to one link of one simulation, which is what a rule examines.
struct Dependency {
  const Simulation& simulation;
  int simulation_index;
  int link_index;

  const Process& process() const { return simulation.process; }
  const Host& host() const { return simulation.scenario.host; }
  const Link& link() const { return process().links[link_index]; }
  const Link& start() const { return process().links[process().start_of(link_index)]; }
  // Null if the link has no such module.
  const Module* importer() const { return link().importer != kNone ? &process().modules[link().importer] : nullptr; }
  const Module* module() const { return link().module != kNone ? &process().modules[link().module] : nullptr; }

  std::string library() const;
  // Empty if the host asks for the library.
  std::string importer_path() const { return importer() != nullptr ? importer()->path : ""; }
  // Names whatever asks for the library, in a form that can begin a sentence.
  std::string asker() const;
  Severity severity() const;
  Culprit culprit(std::vector<std::string> found = {}) const;
  // The part of the search that comes before the folder of the module. A copy helps only there.
  SearchOrder places_before_winner(const Disk& disk) const;
  // The release of CUDA that the importer, or else the process, is built for. 0 if nothing shows.
  int cuda_release() const;
};

struct Evidence {
  const Machine& machine;
  const Application& application;
  const std::vector<Simulation>& simulations;
  Copies copies{machine, application};

  const Disk& disk() const { return machine.disk; }
  std::string spell(const std::string& path) const { return machine.disk.spell(path); }

  // Visits every link, except in the simulations of an alternative architecture.
  void for_each_dependency(FunctionRef<void(const Dependency&)> visit) const;

  // "X will not load (error 126)." The code shows only on Windows.
  std::string headline(const Dependency& dependency, int windows_error) const;
  // Where a copy of the library would be found, and may be put. Empty if there is no such folder.
  std::string destination(const SearchOrder& places) const;
  // Returns whether the file would load in place of the dependency's library.
  bool serves(const Dependency& dependency, const std::string& path) const;

  std::string command(const std::vector<std::string>& words) const;
  // Runs the application's own pip.
  std::string pip(std::vector<std::string> words) const;
};

// Returns a list such as "a, b, c and 4 more".
std::string list_some(const std::vector<std::string>& names, size_t most = 5);
// The same, with each symbol demangled.
std::string list_symbols(const std::vector<std::string>& symbols, size_t most);

// Whether `runtime`, as the library of that name, is a Visual C++ runtime that crashes on a mutex of `user`.
bool crashes_on_runtime(const Binary& user, const std::string& library, const Binary& runtime);

// The rules. Each adds the problems that it finds.
void check_absent_libraries(const Evidence& evidence, std::vector<Problem>& problems);
void check_unusable_files(const Evidence& evidence, std::vector<Problem>& problems);
void check_symbols(const Evidence& evidence, std::vector<Problem>& problems);
void check_vc_runtime(const Evidence& evidence, std::vector<Problem>& problems);
void check_shadowing(const Evidence& evidence, std::vector<Problem>& problems);
void check_packages(const Evidence& evidence, std::vector<Problem>& problems);
void check_gpu(const Evidence& evidence, std::vector<Problem>& problems);
void check_extensions(const Evidence& evidence, std::vector<Problem>& problems);
void check_java(const Evidence& evidence, std::vector<Problem>& problems);
void check_node(const Evidence& evidence, std::vector<Problem>& problems);
void check_rival_copies(const Evidence& evidence, std::vector<Problem>& problems);
void check_signatures(const Evidence& evidence, std::vector<Problem>& problems);

// Changes the fixes that would undo or contradict one another.
void reconcile_fixes(const Evidence& evidence, std::vector<Problem>& problems);

// Runs them all. Errors come first, and each library is reported once for each kind.
std::vector<Problem> find_problems(const Evidence& evidence);

}  // namespace loadstone::doctor
