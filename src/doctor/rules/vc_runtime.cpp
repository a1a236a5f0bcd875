// A Visual C++ runtime that is too old for what uses it.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"

namespace loadstone::doctor {
namespace {

// From toolset 14.40, a std::mutex is initialized at compile time, and older runtimes crash when they lock it. The
// linker's version alone gives false alarms, so look for a binary that imports the function that locks a mutex, but not
// the one that initializes it.
bool has_constant_mutex(const Binary& binary) {
  if (binary.linker.numbers[0] >= 10 && binary.linker < kRuntimeForConstantMutex) return false;
  return std::ranges::any_of(binary.imports, [](const Import& import) {
    return fold_case(import.library) == "msvcp140.dll" && has(import.symbols, "_Mtx_lock") &&
           !has(import.symbols, "_Mtx_init_in_situ") && !has(import.symbols, "_Mtx_init");
  });
}

// Returns steps that move aside every private copy of the runtime that shadows the system's, with all its DLLs. Returns
// none if the system's runtime is too old as well.
std::vector<Step> steps_to_system_runtime(const Evidence& evidence, const Dependency& dependency,
                                          const Version& needed) {
  const Disk& disk = evidence.disk();
  const std::string system = evidence.machine.system_folder(dependency.process().architecture);
  const std::string successor = join_path(system, dependency.library());
  const auto exported = [&](const std::string& symbol) { return disk.binary(successor).exports.has(symbol); };
  if (evidence.machine.clean || disk.binary(successor).version < needed ||
      !std::ranges::all_of(dependency.link().missing_symbols, exported))
    return {};

  std::vector<std::string> folders{folder_of(dependency.module()->path)};
  for (const SearchLocation& place : *dependency.link().searched) {
    if (place.folder == system) break;
    const Binary& runtime = disk.binary(join_path(place.folder, dependency.library()));
    if (runtime.sound() && runtime.version < needed) add_once(folders, disk.look(place.folder).path);
  }
  std::vector<Step> steps;
  for (const std::string& folder : folders) {
    for (const std::string& file : disk.match(folder, "*140*.dll")) {
      if (role_of(file) != Role::VisualCpp) continue;
      if (evidence.machine.protects(file)) return {};
      const bool replaced = disk.is_file(join_path(system, base_name(file)));
      if (!replaced && matches(fold_case(base_name(file)), "msvcp*|vcruntime*|concrt*")) return {};
      if (replaced) steps.push_back({file});
    }
  }
  return steps;
}

void advise_runtime(const Evidence& evidence, const Dependency& dependency, const Version& needed, Problem& problem) {
  const Application& application = evidence.application;
  const std::string& winner = dependency.module()->path;
  const std::string architecture = architecture_name(dependency.process().architecture);
  if (is_within(winner, evidence.machine.windows_folder)) {
    problem.message += ":";
    problem.fix = message("install the newest Visual C++ Redistributable, from {}", redistributable_link(architecture));
    problem.installs.redistributable = architecture;
    return;
  }
  problem.message += ". This copy wins over the system's, so installing the redistributable does not help:";
  if (problem.is_error()) problem.steps = steps_to_system_runtime(evidence, dependency, needed);
  if (application.python && is_within(winner, application.python->conda_prefix)) {
    problem.fix = "update conda's own runtime";
    problem.commands = {
        evidence.command({"conda", "install", "--prefix", evidence.spell(application.python->conda_prefix),
                          "conda-forge::vs2015_runtime"})};
    problem.installs.commands = problem.commands;
  } else if (dependency.host().kind == HostKind::Java && folder_of(winner) == dependency.host().program_folder) {
    problem.fix = "update the JDK";
  } else {
    problem.fix = message("replace the runtime's files in {}, as one set, with {} or later",
                          evidence.spell(folder_of(winner)), needed);
  }
  if (problem.is_error() && problem.steps.empty()) {
    problem.fix += ". Whoever builds the library can instead define _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR";
  }
}

}  // namespace

bool crashes_on_runtime(const Binary& user, const std::string& library, const Binary& runtime) {
  return fold_case(library) == "msvcp140.dll" && runtime.version.known() &&
         runtime.version < kRuntimeForConstantMutex && has_constant_mutex(user);
}

void check_vc_runtime(const Evidence& evidence, std::vector<Problem>& problems) {
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Module* runtime = dependency.module();
    if (runtime == nullptr || runtime->binary == nullptr || runtime->binary->wine_builtin ||
        dependency.importer() == nullptr || role_of(dependency.library()) != Role::VisualCpp) {
      return;
    }
    const Binary& user = *dependency.importer()->binary;
    const Version version = runtime->binary->version.first(2);
    const Version toolset = user.linker.numbers[0] == 14 ? user.linker : Version();
    const bool cpp_library = fold_case(dependency.library()) == "msvcp140.dll" && version.known();
    const std::string which = version.known() ? message("{} {}", dependency.library(), version) : dependency.library();
    Problem problem{Kind::OldVcRuntime, dependency.severity(), "", {dependency.culprit({runtime->path})}};
    Version needed = std::max(toolset, kRuntimeForConstantMutex);

    if (!dependency.link().missing_symbols.empty()) {
      problem.headline = evidence.headline(dependency, 127);
      problem.message = message("{} needs {}, which {} is too old to have", dependency.asker(),
                                list_symbols(dependency.link().missing_symbols, 2), which);
    } else if (crashes_on_runtime(user, dependency.library(), *runtime->binary)) {
      needed = kRuntimeForConstantMutex;
      problem.headline =
          message("{} will crash, while it loads (error 1114) or soon after.", base_name(dependency.start().name));
      problem.message =
          message("{} needs the Visual C++ runtime {} or later, and gets {}", dependency.asker(), needed, which);
    } else if (cpp_library && version < toolset && role_of(dependency.asker()) != Role::VisualCpp) {
      problem.severity = Severity::Warning;
      problem.message =
          message("{} was built with Visual C++ {} and gets the older {}, which Microsoft does not support",
                  dependency.asker(), toolset, which);
    } else {
      return;
    }
    advise_runtime(evidence, dependency, needed, problem);
    problems.push_back(std::move(problem));
  });
}

}  // namespace loadstone::doctor
