#include "cli/swap.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/platform/terminal.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/doctor.h"
#include "cli/swap_python.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/changes.h"
#include "doctor/report/report.h"
#include "doctor/rules/shell.h"
#include "doctor/swap/plan.h"
#include "loadstone/inspect.h"

namespace loadstone::cli {
namespace {

using Action = doctor::Placement::Action;

struct ModelCheck {
  std::string path;
  std::string refusal;  // Empty if it can run.
  std::vector<std::string> custom_operators;
};

// The application brings the operators of any domain that is neither the standard's nor ONNX Runtime's.
bool is_custom(const std::string& qualified_operator) {
  const std::string name = qualified_operator.substr(0, qualified_operator.find(' '));
  const size_t dot = name.rfind('.');
  return dot != name.npos && !matches(name.substr(0, dot),
                                      "ai.onnx.ml|ai.onnx.preview*|com.microsoft|com.microsoft.nchwc|com.ms.internal*");
}

ModelCheck check_model(const doctor::Disk& disk, const std::string& path) {
  ModelCheck check{disk.spell(path)};
  try {
    const ModelSummary summary = inspect_model(platform::path_from_text(disk.look(path).physical));
    const bool only_custom =
        !summary.missing_operators.empty() && std::ranges::all_of(summary.missing_operators, is_custom);
    if (only_custom) {
      check.custom_operators = summary.missing_operators;
    } else {
      check.refusal = summary.refusal;
    }
  } catch (const Error& error) {
    const std::string_view text = error.what();
    const std::string name = printable(disk.look(path).physical) + ": ";
    check.refusal = text.substr(text.starts_with(name) ? name.size() : 0);
  }
  return check;
}

class SwapRun {
 public:
  SwapRun(const SwapArguments& arguments, bool json)
      : arguments_(arguments),
        json_(json),
        plan_(doctor::plan_swap(arguments.options, doctor::find_builds(arguments.from))) {
    for (const std::string& path : plan_.models) models_.push_back(check_model(disk(), path));
  }

  int run() {
    say(models_text() + placements_text() + (plan_.python ? python_swap_text(disk(), *plan_.python) : "") + gpu_text() +
        project_text());
    if (arguments_.dry_run) return finish("\nThis was a dry run, so nothing was changed.\n", kSuccess);
    if (needs_consent() && !arguments_.yes && !confirm("Swap anyway?"))
      return finish("Nothing was changed. --yes swaps without asking.\n", kWrongCall);
    if (!plan_.steps.empty()) apply();
    try {
      doctor::Examination examination(arguments_.options);
      const doctor::Diagnosis diagnosis = examination.diagnose();
      if (json_) verdict_ = doctor::json_report(examination.machine(), diagnosis, false);
      const std::string report = doctor::text_report(examination.machine(), diagnosis, platform::wants_colour(stdout));
      return finish(json_ ? "" : "\n" + report, diagnosis.loads() ? kSuccess : kModelAtFault);
    } catch (const Error& error) {
      return finish(message("\nDoctor could not check the result on this machine: {}\n", error.what()), kSuccess);
    }
  }

 private:
  const doctor::Disk& disk() const { return plan_.machine->disk; }
  std::string shown(const std::string& path) const { return printable(disk().spell(path)); }

  // With --json, text for the user goes to standard error.
  void say(const std::string& text) const { json_ ? print_aside(text) : print(text); }

  void apply() {
    const doctor::PythonSwap* python = plan_.python && !plan_.python->steps.empty() ? &*plan_.python : nullptr;
    // Another machine's Python is not run.
    const bool checks_imports = python != nullptr && plan_.machine->live;
    const std::vector<std::string> modules = checks_imports ? modules_that_import(*python) : std::vector<std::string>();
    doctor::apply_steps(*plan_.machine, doctor::Examination(arguments_.options).undo_folder(), plan_.steps, [&] {
      if (checks_imports) require_imports(*python, modules);
    });
    applied_ = true;
    if (!modules.empty()) say(message("\nThese import as they did before: {}.\n", join_words(modules)));
    if (python != nullptr && !checks_imports) say("\nNo import was tried, since that Python is another machine's.\n");
    say("\nDone. The originals are kept, and --undo puts them back.\n");
    if (!plan_.machine->live) return;
    const std::string model = models_.empty() ? "MODEL" : models_[0].path;
    say(message("To see a model's answers and speed beside ONNX Runtime's:\n    {}\n",
                printable(doctor::shell_command(
                    plan_.machine->system, {"loadstone", "compare", model, "--with", arguments_.options.target}))));
  }

  bool needs_consent() const {
    const auto is_refused = [](const ModelCheck& model) { return !model.refusal.empty(); };
    return !plan_.steps.empty() && (!gpu_text().empty() || std::ranges::any_of(models_, is_refused));
  }

  std::string models_text() const {
    std::string text;
    size_t runnable = 0;
    for (const ModelCheck& model : models_) {
      runnable += model.refusal.empty() ? 1 : 0;
      if (!model.refusal.empty()) {
        text += message("  {} {}: {}\n", styled("Cannot run", Style::Bad), printable(model.path), model.refusal);
      } else if (!model.custom_operators.empty()) {
        text += message("  {} needs the application to register {}.\n", printable(model.path),
                        printable(join_words(model.custom_operators)));
      }
    }
    if (models_.empty()) return "No .onnx file was found, so no model was checked.\n\n";
    return message("Loadstone can run {} of the {} {} found.\n{}\n", runnable, models_.size(),
                   models_.size() == 1 ? "model" : "models", text);
  }

  std::string placements_text() const {
    std::string text;
    for (const auto& [action, path, platform, gpu] : plan_.placements) {
      switch (action) {
        case Action::Replace: text += message("Replace {} ({})\n", shown(path), platform); break;
        case Action::Add: text += message("Add {} ({})\n", shown(path), platform); break;
        case Action::Keep: text += message("Keep {}, which is this Loadstone already\n", shown(path)); break;
        case Action::Leave:
          text += message("Leave {}: {}\n", shown(path),
                          platform.empty() ? "it is damaged, and nothing loads it"
                                           : message("there is no library for {} here", platform));
      }
    }
    return text;
  }

  std::string gpu_text() const {
    std::vector<std::string> kinds = plan_.python ? plan_.python->gpus : std::vector<std::string>();
    for (const doctor::Placement& placement : plan_.placements) {
      if (!placement.gpu.empty() && placement.action != Action::Keep) add_once(kinds, placement.gpu);
    }
    if (kinds.empty()) return "";
    const char* place = has(kinds, "CUDA") ? "on the GPU through Loadstone's own kernels, or without one on the CPU"
                        : has(kinds, "DirectML") ? "on the GPU through Vulkan, or without such a driver on the CPU"
                                                 : "on the CPU";
    return message(
        "\n{} This ONNX Runtime is a GPU build ({}). With Loadstone, models will run {}. That may be slower.\n",
        styled("Warning:", Style::Doubtful), join_words(kinds), place);
  }

  std::string project_text() const {
    if (plan_.project.empty()) return "";
    const std::string project = disk().spell(plan_.project);
    const bool has_packages_config = !disk().match(doctor::folder_of(plan_.project), "packages.config").empty();
    const std::string command =
        has_packages_config
            ? message("Install-Package Loadstone.Native -Version {}", version())
            : doctor::shell_command(plan_.machine->system, {"dotnet", "add", project, "package", "Loadstone.Native",
                                                            "--version", std::string(version())});
    return message(
        "\nThis is the output of {}, so the next build will undo the swap. To make it last, add the NuGet package, "
        "from a source that has Loadstone.Native.{}.nupkg:\n    dotnet nuget add source FOLDER\n    {}\n"
        "or, for the second line, put this in an <ItemGroup> of the project:\n"
        "    <PackageReference Include=\"Loadstone.Native\" Version=\"{}\" />\n",
        printable(project), version(), command, version());
  }

  int finish(const std::string& text, int status) const {
    say(text);
    if (!json_) return status;
    constexpr std::array kActions = {"replace", "add", "keep", "leave"};
    const auto or_null = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
    Json report{{"format", 1}, {"applied", applied_}, {"libraries", Json::array()}, {"models", Json::array()}};
    for (const auto& [action, path, platform, gpu] : plan_.placements) {
      report["libraries"].push_back({{"action", kActions.at(static_cast<size_t>(action))},
                                     {"path", disk().spell(path)},
                                     {"platform", or_null(platform)},
                                     {"gpu", or_null(gpu)}});
    }
    for (const auto& [path, refusal, custom_operators] : models_) {
      report["models"].push_back({{"path", path},
                                  {"can_run", refusal.empty()},
                                  {"refusal", or_null(refusal)},
                                  {"custom_operators", custom_operators}});
    }
    report["python"] = plan_.python ? python_swap_json(disk(), *plan_.python) : Json();
    report["project"] = plan_.project.empty() ? Json() : Json(disk().spell(plan_.project));
    report["doctor"] = verdict_;
    print_json(report);
    return status;
  }

  const SwapArguments& arguments_;
  bool json_;
  doctor::SwapPlan plan_;
  std::vector<ModelCheck> models_;
  bool applied_ = false;
  Json verdict_;
};

}  // namespace

int swap_command(const SwapArguments& arguments, bool json) {
  // Swaps and doctor's fixes share one record.
  if (arguments.undo) return doctor_command({.options = arguments.options, .undo = true}, json);
  return SwapRun(arguments, json).run();
}

}  // namespace loadstone::cli
