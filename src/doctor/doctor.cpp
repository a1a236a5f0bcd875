#include "doctor/doctor.h"

#include "base/file_kind.h"
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/query.h"
#include "doctor/rules/reported_failure.h"

namespace loadstone::doctor {
namespace {

// A file that one round of repairs copies may have missing dependencies of its own, which the next round finds. No real
// chain of dependencies is this long.
constexpr int kMostRepairRounds = 16;

int count_errors(const Diagnosis& diagnosis) {
  return static_cast<int>(std::ranges::count_if(diagnosis.problems, &Problem::is_error));
}

int count_failed_programs(const Diagnosis& diagnosis) {
  return static_cast<int>(std::ranges::count_if(diagnosis.simulations, [](const Simulation& simulation) {
    return !simulation.scenario.alternative && !simulation.scenario.host.program.empty() && simulation.process.fails(0);
  }));
}

void note_what_is_unknown(const Machine& machine, const Options& options, std::vector<std::string>& notes) {
  const std::string system = system_name(machine.system);
  if (machine.clean) return;
  if (machine.unknown) {
    notes.push_back(
        message("These files are for {0}, which this computer does not run, so doctor took it that they run "
                "on a new {0}. --root names a real one.",
                system));
  } else if (!machine.live && !options.path) {
    notes.push_back(
        message("That machine's {} is unknown, and was taken to be empty. --path gives it.", machine.path_name()));
  }
  for (const PathEntry& entry : machine.path) {
    if (entry.folder.empty() && !entry.text.empty() && entry.flaw.empty()) {
      notes.push_back(message("{} has {}, which doctor cannot see from here.", machine.path_name(), entry.text));
    }
  }
}

// A file that has a library's name is examined whatever it holds, since a loader would try it too.
void require_examinable(const Disk& disk, const std::string& path, const std::string& text) {
  if (!disk.is_file(path) || disk.binary(path).format != Format::None) return;
  Bytes bytes = disk.open(path);
  const auto [kind, description] = identify_file(bytes.text(0, std::min<uint64_t>(bytes.size(), 1024)));
  const std::string name = fold_case(base_name(path));
  if (has_library_name(name) || name.ends_with(".exe") || name.ends_with(".jar")) return;
  if (kind == FileKind::OnnxModel || name.ends_with(".onnx")) {
    fail_argument("{} is {}, and doctor examines programs and libraries. To check a model: loadstone inspect MODEL",
                  in_quotes(text), kind == FileKind::Unknown ? "named as an ONNX model" : description);
  }
  if (kind == FileKind::Unknown || kind == FileKind::LfsPointer) return;
  fail_argument("{} is {}, and doctor examines programs and libraries. {}", in_quotes(text), description,
                kind == FileKind::Zip || kind == FileKind::Archive ? "Unpack it, and name the folder."
                : kind >= FileKind::Markup ? "Name the application's folder, or give an error message with --error."
                                           : "Name the application's folder.");
}

}  // namespace

bool Diagnosis::loads() const { return count_errors(*this) == 0; }

Examination::Examination(const Options& given) : repaired_(given.repaired) {
  const Options options = with_message_read(given);
  machine_ = machine_for(options);
  query_ = query_for(*machine_, options, notes_);
  if (!options.target.empty()) require_examinable(machine_->disk, query_.target, options.target);
  if (options.clean && query_.target.empty()) fail_argument("--clean needs a target: the application to deploy.");
  whole_machine_ = query_.target.empty() && !options.failure;
  if (whole_machine_ || !query_.target.empty()) note_what_is_unknown(*machine_, options, notes_);
  if (!whole_machine_) return;
  if (const std::optional<PythonEnvironment> active = active_python_environment(*machine_)) {
    const std::vector<std::string> package = machine_->disk.match(active->packages, "onnxruntime");
    query_.target = package.empty() ? "" : package[0];
  }
}

std::string Examination::undo_folder() const {
  if (query_.target.empty()) fail_argument("name the application's folder or the Python environment.");
  Application application;
  infer_host(*machine_, query_, application);
  const bool of_the_system = machine_->protects_folder(application.folder);
  return of_the_system && !application.host.program_folder.empty() ? application.host.program_folder
                                                                   : application.folder;
}

std::vector<std::string> Examination::arguments() const {
  const Disk& disk = machine_->disk;
  std::vector<std::string> words;
  if (!query_.target.empty()) words.push_back(disk.spell(query_.target));
  if (query_.host) words.insert(words.end(), {"--host", std::string(kHostNames[static_cast<int>(*query_.host)])});
  if (!query_.program.empty()) words.insert(words.end(), {"--exe", disk.spell(query_.program)});
  for (const std::string& folder : query_.added_folders)
    words.insert(words.end(), {"--dll-directory", disk.spell(folder)});
  if (machine_->clean) words.emplace_back("--clean");
  return words;
}

Diagnosis Examination::follow_loads() const {
  Diagnosis diagnosis{.notes = notes_};
  if (!query_.target.empty()) {
    diagnosis.application = find_application(*machine_, query_);
  } else {
    diagnosis.application.host.architecture = machine_->architecture;
    diagnosis.application.failure = query_.failure;
  }
  for (const Scenario& scenario : diagnosis.application.scenarios)
    diagnosis.simulations.push_back(simulate(*machine_, scenario));
  const Evidence evidence{*machine_, diagnosis.application, diagnosis.simulations};
  diagnosis.problems = find_problems(evidence);
  if (whole_machine_) diagnosis.installations = survey_machine(evidence);
  diagnosis.notes.insert(diagnosis.notes.end(), diagnosis.application.notes.begin(), diagnosis.application.notes.end());
  return diagnosis;
}

Diagnosis Examination::diagnose() {
  Diagnosis diagnosis = follow_loads();
  const bool failure_reported = query_.failure.reason != nullptr && !repaired_;
  if (diagnosis.simulations.empty() && diagnosis.problems.empty() && !whole_machine_ && !failure_reported) {
    fail_argument(
        "{} holds no program or library for {}. Name an application's folder, a Python environment or one file.",
        in_quotes(machine_->disk.spell(query_.target)), system_name(machine_->system));
  }
  if (failure_reported && diagnosis.loads() && !machine_->current_folder.empty()) {
    const std::string here = std::exchange(machine_->current_folder, "");
    Diagnosis elsewhere = follow_loads();
    if (elsewhere.loads()) {
      machine_->current_folder = here;
    } else {
      diagnosis = std::move(elsewhere);
      diagnosis.notes.emplace_back("It would load from this current folder, so the program must have run in another.");
    }
  }
  if (failure_reported) {
    const Evidence evidence{*machine_, diagnosis.application, diagnosis.simulations};
    answer_failure(evidence, diagnosis.simulations.empty() ? std::vector<std::string>() : arguments(),
                   diagnosis.problems);
  }
  if (machine_->clean) diagnosis.deployed_files = list_deployed_files();
  return diagnosis;
}

RepairPlan Examination::plan_repair() {
  Disk& disk = machine_->disk;
  RepairPlan plan;
  Diagnosis current = follow_loads();
  const int failed_programs = count_failed_programs(current);
  for (int round = 0; round < kMostRepairRounds; ++round) {
    std::vector<Step> steps = plan.steps;
    for (const Problem& problem : current.problems) {
      for (const Step& step : problem.is_error() ? problem.steps : std::vector<Step>()) {
        const auto same_place = [&](const Step& other) { return disk.same(other.path, step.path); };
        if (machine_->protects(step.path) || Disk::is_in_jar(step.path) || Disk::is_in_jar(step.source) ||
            std::ranges::any_of(steps, same_place))
          continue;
        // If an earlier step creates the source, it is not on the real disk yet, so copy from that step's source.
        const auto earlier = std::ranges::find(steps, step.source, &Step::path);
        steps.push_back({step.path, earlier != steps.end() ? earlier->source : step.source});
        disk.pretend(step.path, step.source);
      }
    }
    if (steps.size() == plan.steps.size()) break;
    Diagnosis next = follow_loads();
    if (count_failed_programs(next) > failed_programs && count_errors(next) >= count_errors(current)) break;
    plan.steps = std::move(steps);
    current = std::move(next);
  }
  plan.errors_left = count_errors(current);
  disk.stop_pretending();
  return plan;
}

std::vector<DeployedFile> Examination::list_deployed_files() {
  const Disk& disk = machine_->disk;
  std::vector<DeployedFile> deployed_files;
  std::vector<std::string> names;
  const auto add = [&](const std::string& source, const std::string& folder) {
    deployed_files.push_back({source, folder, disk.binary(source).size});
    names.push_back(fold_case(base_name(source)));
  };
  const RepairPlan plan = plan_repair();
  for (const Step& step : plan.steps) {
    if (!step.source.empty()) add(step.source, folder_of(step.path));
  }
  if (plan.errors_left == 0 || machine_->windows()) return deployed_files;

  // A binary without an RPATH or RUNPATH has no folder to copy libraries to, so the plan leaves them out. They still
  // have to be deployed, so list the ones that load on this machine.
  machine_->clean = false;
  const Diagnosis here = follow_loads();
  machine_->clean = true;
  for (const Simulation& simulation : here.simulations) {
    for (const Module& module : simulation.process.modules) {
      const Link& via = simulation.process.links[module.via];
      const auto holds_it = [&](const std::string& folder) { return is_within(module.path, folder); };
      if (module.system || via.optional || via.timing == Timing::Program ||
          std::ranges::any_of(simulation.scenario.host.own_folders, holds_it) ||
          has(names, fold_case(base_name(module.path))) || role_of(module.path) == Role::Driver) {
        continue;
      }
      add(module.path, "");
    }
  }
  return deployed_files;
}

}  // namespace loadstone::doctor
