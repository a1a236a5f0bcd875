// Checks the fixes as one plan.
#include "base/format.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"

namespace loadstone::doctor {
namespace {

// Offers a swap as the second fix. Repairing CUDA stays the first, because that keeps the application on CUDA.
void offer_swap(const Evidence& evidence, std::vector<Problem>& problems) {
  const auto is_provider = [](const std::string& name) { return role_of(name) == Role::Provider; };
  const auto is_for_gpu = [&](const Culprit& culprit) {
    const auto is_ort = [](const Module& module) { return identify(base_name(module.path)).stem == "onnxruntime"; };
    return (is_provider(culprit.library) || std::ranges::any_of(culprit.needed_by, is_provider)) &&
           culprit.simulation != kNone &&
           std::ranges::any_of(evidence.simulations[culprit.simulation].process.modules, is_ort);
  };
  const Application& application = evidence.application;
  const bool in_environment = application.python && application.python->is_installation();
  if ((application.host.kind == HostKind::Python && !in_environment) || application.folder.empty()) return;
  for (Problem& problem : problems) {
    if (problem.is_error() && std::ranges::any_of(problem.culprits, is_for_gpu))
      problem.swap_command = evidence.command({"loadstone", "swap", evidence.spell(application.folder)});
  }
}

// Another build of ONNX Runtime needs other libraries of NVIDIA's, and takes the place of any that is reinstalled.
void follow_other_build(const Evidence& evidence, std::vector<Problem>& problems) {
  const auto changes = [](const Problem& problem) { return problem.is_error() && !problem.ort_requirement.empty(); };
  const auto change = std::ranges::find_if(problems, changes);
  if (change == problems.end()) return;
  for (Problem& problem : problems) {
    if (&problem == &*change) continue;
    if (problem.kind == Kind::PackageConflict && problem.commands.size() == 2 && !change->commands.empty()) {
      problem.fix = "remove them all, since they share their files, and install only the build for this machine";
      problem.commands[1] = evidence.pip({"install", change->ort_requirement});
      change->commands = problem.commands;
      // The script keeps this build and downloads its libraries, unless the GPU rules that out.
      if (!change->installs.commands.empty())
        problem.installs.commands = problem.commands, change->installs.commands.clear();
    } else if (changes(problem)) {
      problem.fix = "the other build, above, cures this too";
      problem.commands = problem.installs.commands = {};
    } else if (!problem.installs.wheels.empty() && problem.is_error()) {
      problem.fix =
          "if you change ONNX Runtime, run doctor again, since that build may need another. To keep this one, " +
          problem.fix;
    }
  }
}

}  // namespace

void reconcile_fixes(const Evidence& evidence, std::vector<Problem>& problems) {
  follow_other_build(evidence, problems);
  offer_swap(evidence, problems);
}

}  // namespace loadstone::doctor
