#include "cli/doctor.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/platform/terminal.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/cuda_report.h"
#include "cli/gpu_report.h"
#include "doctor/machine/paths.h"
#include "doctor/message/pasted_error.h"
#include "doctor/probe/probe.h"
#include "doctor/repair/changes.h"
#include "doctor/repair/python_undo.h"
#include "doctor/repair/script.h"
#include "doctor/report/report.h"
#include "doctor/report/wording.h"

namespace loadstone::cli {
namespace {

using doctor::Diagnosis;
using doctor::Examination;

class DoctorRun {
 public:
  DoctorRun(const DoctorArguments& arguments, bool json)
      : arguments_(arguments), json_(json), options_(options_from(arguments)), examination_(options_) {}

  int check() {
    Diagnosis diagnosis = diagnose();
    if (!json_) show(diagnosis);
    Json changes = Json::array();
    if (!arguments_.fix) {
      if (!json_ && !diagnosis.loads() && !examination_.plan_repair().steps.empty())
        print("\nAdd --fix to see what doctor can do with files that are already here.\n");
      if (!json_ && diagnosis.loads() && doctor::relies_on_this_machine(machine(), diagnosis))
        print("\nIt uses libraries that other machines may lack. Add --clean to see what must ship with it.\n");
    } else if (const std::vector<doctor::Step> steps = confirmed_steps(diagnosis); !steps.empty()) {
      for (const doctor::Step& step : steps) changes.push_back(doctor::describe_step(machine(), step));
      doctor::apply_steps(machine(), examination_.undo_folder(), steps);
      say("\nDone. --undo takes it back. Checking again:\n\n");
      options_.repaired = true;
      examination_ = Examination(options_);
      diagnosis = diagnose();
      if (!json_) show(diagnosis);
    }
    if (lists_gpus() && !json_) print(cuda_survey_text(cuda_survey_from_child()) + survey_text(survey_gpus()));
    if (!arguments_.html.empty()) save(arguments_.html, doctor::html_report(machine(), diagnosis));
    if (!arguments_.script.empty())
      save(arguments_.script, doctor::install_script(machine(), diagnosis, command_again()));
    if (json_) {
      Json report = doctor::json_report(machine(), diagnosis, arguments_.tree);
      if (arguments_.fix) report["changes"] = std::move(changes);
      if (lists_gpus()) report["cuda"] = cuda_survey_from_child();
      if (lists_gpus()) report["gpus"] = survey_json(survey_gpus());
      print_json(report);
    }
    return diagnosis.loads() ? kSuccess : kModelAtFault;
  }

  int undo() const {
    const doctor::Undone undone = doctor::undo_changes(machine(), examination_.undo_folder());
    Json report{{"format", 1}};
    std::string text;
    const auto list = [&](const char* key, const char* verb, const std::vector<std::string>& paths) {
      report[key] = Json::array();
      for (const std::string& path : paths) {
        report[key].push_back(machine().disk.spell(path));
        text += message("{} {}\n", verb, printable(machine().disk.spell(path)));
      }
    };
    list("restored", "Restored", undone.restored);
    list("removed", "Removed", undone.removed);
    list("changed_since", "Left alone, since it has changed:", undone.changed_since);
    if (std::ranges::any_of(undone.changed_since, doctor::is_in_ort_package)) {
      text +=
          "Another ONNX Runtime has been installed there. To keep it, delete what is named *.loadstone-aside*, and the "
          "file .loadstone-undo.json. For the one from before the swap, then install that with pip.\n";
    } else {
      text += undone.changed_since.empty() ? "Everything is as it was.\n"
                                           : "Move those files away, and run --undo again.\n";
    }
    json_ ? print_json(report) : print(text);
    return undone.changed_since.empty() ? kSuccess : kWrongCall;
  }

 private:
  static doctor::Options options_from(const DoctorArguments& arguments) {
    doctor::Options options = arguments.options;
    if (options.error == "-") options.error = platform::read_standard_input(doctor::kLongestPastedError + 1);
    if (options.target.empty() && !options.error && options.program.empty() && options.root.empty())
      options.target = arguments.environment;
    return options;
  }

  const doctor::Machine& machine() const { return examination_.machine(); }

  // Listing the GPUs runs their drivers' code, so it is done only when checking this whole machine.
  bool lists_gpus() const {
    const doctor::Options& given = arguments_.options;
    return given.target.empty() && !given.error && given.program.empty() && given.root.empty() && !given.clean;
  }

  Diagnosis diagnose() {
    Diagnosis diagnosis = examination_.diagnose();
    if (arguments_.probe)
      doctor::probe(machine(), own_command(), std::chrono::seconds(arguments_.probe_limit), diagnosis);
    return diagnosis;
  }

  void show(const Diagnosis& diagnosis) const {
    const bool colour = platform::wants_colour(stdout);
    print(doctor::text_report(machine(), diagnosis, colour));
    if (arguments_.tree) print(doctor::tree_report(machine(), diagnosis, colour));
  }

  // With --json, text for the user goes to standard error.
  void say(const std::string& text) const { json_ ? print_aside(text) : print(text); }

  std::vector<doctor::Step> confirmed_steps(const Diagnosis& diagnosis) {
    const doctor::RepairPlan plan = examination_.plan_repair();
    if (plan.steps.empty()) {
      say(diagnosis.loads()
              ? "\nThere is nothing to fix.\n"
              : "\nNo file on this machine cures this, so nothing was changed. --script writes the installs.\n");
      return {};
    }
    std::string text = plan.errors_left == 0 ? "\nPlan:\n" : "\nPlan, which cures only a part:\n";
    for (const doctor::Step& step : plan.steps) text += "  " + printable(doctor::describe_step(machine(), step)) + "\n";
    say(text);
    if (arguments_.yes || confirm("Apply it?")) return plan.steps;
    say("Nothing was changed. --yes applies the plan without asking.\n");
    return {};
  }

  void save(const std::string& path, const std::string& content) const {
    try {
      platform::write_file(platform::path_from_text(path), content);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    say(message("Wrote {}\n", printable(path)));
  }

  static std::string own_command() { return platform::text_of_path(platform::own_program()); }

  // Returns the command line that repeats this check on the examined machine, from any current folder.
  std::vector<std::string> command_again() const {
    std::vector<std::string> words{machine().live ? own_command() : "loadstone", "doctor"};
    const std::vector<std::string> rest = examination_.arguments();
    words.insert(words.end(), rest.begin(), rest.end());
    return words;
  }

  const DoctorArguments& arguments_;
  bool json_;
  doctor::Options options_;
  Examination examination_;
};

}  // namespace

int doctor_command(const DoctorArguments& arguments, bool json) {
  DoctorRun run(arguments, json);
  return arguments.undo ? run.undo() : run.check();
}

}  // namespace loadstone::cli
