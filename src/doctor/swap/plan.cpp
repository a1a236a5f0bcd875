#include "doctor/swap/plan.h"

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/question.h"
#include "doctor/repair/step_content.h"
#include "doctor/swap/disguise.h"
#include "doctor/swap/gpu_builds.h"
#include "doctor/swap/packaging.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

constexpr std::string_view kPythonExtension = "onnxruntime_pybind11_state*";

bool names_ort(std::string_view name) { return identify(base_name(name)).stem == "onnxruntime"; }

// Other libraries may contain ONNX Runtime and export its entry too, but they are more than that.
bool is_ort_library(const Disk& disk, const std::string& file) {
  if (!has_library_name(file) || !contains(fold_case(base_name(file)), "onnxruntime")) return false;
  // The Python extension has ONNX Runtime linked in, and does not load the library beside it.
  if (!disk.match(folder_of(file), kPythonExtension).empty()) return false;
  const Binary& binary = disk.binary(file);
  if (names_ort(file)) return !binary.managed && !matches(fold_case(file), "*.node|*.pyd");
  const bool is_binding =
      binary.exports.has_prefix("PyInit_") || binary.exports.has_prefix("Java_") || fold_case(file).ends_with(".node");
  return !is_binding && (binary.exports.has("OrtGetApiBase") || binary.exports.has("_OrtGetApiBase"));
}

// Empty if it is no link.
std::string target_of_link(const std::string& path) {
  std::error_code no_link;
  const std::filesystem::path link = platform::system_path_from_text(path);
  const std::filesystem::path target = std::filesystem::read_symlink(link, no_link);
  return no_link ? "" : absolute_path(platform::text_of_path(link.parent_path() / target));
}

// Programs ask for a library by any of the names that are links to it, in its folder.
std::string file_behind(const Disk& disk, std::string path) {
  constexpr int kMostAliases = 8;
  for (int links = 0; links < kMostAliases; ++links) {
    const std::string target = target_of_link(path);
    if (target.empty() || !disk.is_file(target) || !disk.same(folder_of(target), folder_of(path))) break;
    path = disk.look(target).path;
  }
  return path;
}

std::string advice_to_get(const std::string& platform) {
  return is_released_platform(platform)
             ? message("Unpack Loadstone's archive for {}, and name its folder with --from.", platform)
             : "Loadstone is not built for that.";
}

// `scan` is of site-packages. The rest of the prefix is not walked: conda keeps its cache and other environments there.
Scan widen_to_environment(const Disk& disk, const PythonEnvironment& python, Scan scan) {
  for (const char* pattern : {"*onnxruntime*", "lib/*onnxruntime*", "Library/bin/*onnxruntime*"}) {
    for (const std::string& file : disk.match(python.prefix, pattern)) {
      if (disk.is_file(file) && !contains(last_name(file), ".loadstone-")) scan.libraries.push_back(file);
    }
  }
  std::erase_if(scan.models, [&](const std::string& model) {
    return is_within(model, join_path(python.packages, "onnxruntime")) ||
           is_within(model, join_path(python.packages, "onnx/backend/test"));
  });
  return scan;
}

class SwapPlanner {
 public:
  SwapPlanner(const Options& options, const Supply& supply, SwapPlan& plan)
      : supply_(supply), plan_(plan), machine_(*plan.machine), disk_(machine_.disk) {
    std::vector<std::string> notes;  // Doctor gives them afterwards.
    question_ = question_for(machine_, options, notes);
    refuse_signed_package(machine_, question_.target);
    follow_loads();
    folder_ = application_.folder;
  }

  void plan() {
    const std::optional<PythonEnvironment> python = whole_environment();
    const Scan scan = python ? widen_to_environment(disk_, *python, scan_of(python->packages)) : scan_of(folder_);
    const bool one_file = is_ort_library(disk_, application_.file);
    for (const std::string& file : one_file ? std::vector{file_behind(disk_, application_.file)} : scan.libraries) {
      if (is_ort_library(disk_, file)) originals_.push_back(file);
    }
    plan_.models = scan.models;

    for (const std::string& file : originals_) {
      // A link to another of these files then leads to ours.
      const std::string target = target_of_link(file);
      if (target.empty() || !has(originals_, disk_.look(target).path)) replace(file);
    }
    // A place must be compared with what is really there, so the steps are pretended only while loads are followed.
    while (const std::optional<Need> need = first_unmet_need()) add(*need);
    const bool places_none = std::ranges::count(plan_.placements, Placement::Action::Leave, &Placement::action) ==
                             std::ssize(plan_.placements);
    if (python && (places_none || has_ort_package(disk_, *python))) {
      plan_.python = plan_python_swap(machine_, *python, supply_);
      plan_.steps.insert(plan_.steps.end(), plan_.python->steps.begin(), plan_.python->steps.end());
    } else if (places_none) {
      fail_for_want_of_places(scan);
    }
  }

 private:
  // A load of ONNX Runtime that would not get ours.
  struct Need {
    std::string name;
    std::string platform;
    std::string folder;  // Empty if the host searches none that we may write to.
    std::string winner;  // The copy that would load, if one would.
  };

  std::optional<PythonEnvironment> whole_environment() const {
    const std::optional<PythonEnvironment>& python = application_.python;
    if (!python || !python->is_installation()) return std::nullopt;
    const std::vector names = {python->prefix, python->packages, join_path(python->packages, "onnxruntime")};
    return has(names, question_.target) ? python : std::nullopt;
  }

  Scan scan_of(const std::string& folder) const {
    return application_.scan.folder == folder ? application_.scan : scan_folder(disk_, folder);
  }

  void follow_loads() {
    application_ = find_application(machine_, question_);
    trials_.clear();
    for (const Scenario& scenario : application_.scenarios) {
      if (!scenario.alternative) trials_.push_back(simulate(machine_, scenario));
    }
  }

  // An application may be prepared here for another machine, so what it is built for comes before what this one runs.
  std::string platform_for(const Trial& trial, const Binary& replaced) const {
    const Host& host = trial.scenario.host;
    const Binary& program = disk_.binary(host.program).slice_for(trial.process.architecture);
    Architecture architecture = program.managed ? Architecture::Unknown : program.architecture;
    if (architecture == Architecture::Unknown) architecture = host.built_for;
    if (architecture == Architecture::Unknown) architecture = trial.process.architecture;
    if (machine_.system != System::Linux) return platform_name(machine_.binary_format(), architecture);
    const bool for_musl = program.interpreter.empty() && machine_.live && contains(platform_of(replaced), "musl");
    return platform_name(Format::Elf, architecture,
                         for_musl ? CLibrary::Musl : machine_.linux_loader(architecture, program.interpreter).library);
  }

  // That of the process which tries this file. Empty if none does, or if doctor only guesses that one might.
  std::string platform_of_loader(const std::string& file) const {
    for (const Trial& trial : trials_) {
      const Host& host = trial.scenario.host;
      const bool host_is_known = !host.program.empty() || !host.assembly_folder.empty();
      const bool in_usual_place =
          names_ort(file) && (folder_of(file) == host.program_folder || has(host.native_folders, folder_of(file)));
      const auto is_it = [&](const std::string& path) { return !path.empty() && disk_.same(path, file); };
      const auto tries_it = [&](const Link& link) {
        const bool is_certain = host_is_known && (in_usual_place || !contains(link.name, "/"));
        if (!is_certain && disk_.binary(file).sound()) return false;
        return is_it(link.module != kNone ? trial.process.modules[link.module].path : link.file) ||
               (link.module == kNone && std::ranges::any_of(link.other_architectures, is_it));
      };
      if (std::ranges::any_of(trial.process.links, tries_it)) return platform_for(trial, disk_.binary(file));
    }
    return "";
  }

  void replace(const std::string& file) {
    const std::string loader = platform_of_loader(file);
    const std::string platform =
        loader.empty() ? platform_of(disk_.binary(file).slice_for(machine_.architecture)) : loader;
    if (loader.empty() && !supply_.libraries.contains(platform)) {
      plan_.placements.push_back({Placement::Action::Leave, file, platform});
    } else {
      place({Placement::Action::Replace, file, platform, gpu_of_library(disk_, file)}, file);
    }
  }

  // `model` is the file whose ordinals or SONAME the program expects.
  void place(Placement placement, const std::string& model) {
    const std::string spelled = in_quotes(disk_.spell(placement.path));
    const auto source = supply_.libraries.find(placement.platform);
    if (source == supply_.libraries.end()) {
      fail_argument("{} must be for {}, and there is no such library here. {}", spelled, placement.platform,
                    advice_to_get(placement.platform));
    }
    refuse_signed_package(machine_, folder_of(placement.path));
    if (machine_.protects(placement.path))
      fail_argument("{} belongs to the system, so nothing was changed. Name the application that loads it.", spelled);
    const std::string real_folder = disk_.real_path(folder_of(placement.path));
    if (is_within(placement.path, folder_) && !is_within(real_folder, disk_.real_path(folder_))) {
      fail_argument(
          "{} is reached through a link to {}, which other applications may share, so nothing was changed. "
          "Put a copy in the link's place, and swap again.",
          spelled, in_quotes(disk_.spell(real_folder)));
    }
    if (plan_.project.empty()) plan_.project = project_that_builds(disk_, folder_of(placement.path));
    Step step{placement.path, source->second,
              library_in_place_of(disk_, source->second, model, last_name(placement.path), placement.gpu)};
    if (is_there_already(disk_, step)) {
      placement.action = Placement::Action::Keep;
    } else {
      plan_.steps.push_back(std::move(step));
    }
    plan_.placements.push_back(std::move(placement));
  }

  std::optional<Need> first_unmet_need() {
    for (const Step& step : plan_.steps) disk_.pretend(step.path, step.source);
    follow_loads();
    const Evidence evidence{machine_, application_, trials_};
    std::optional<Need> need;
    evidence.for_each_site([&](const Site& site) {
      const Link& link = site.link();
      const Module* module = site.module();
      // A load by path, or of a file that has been dealt with, is not helped by another copy.
      const auto is_planned = [&](const std::string& file) {
        return std::ranges::any_of(originals_, [&](const std::string& other) { return disk_.same(other, file); });
      };
      if (need || !names_ort(link.name) || contains(link.name, "/") || link.abandoned) return;
      if (is_planned(module != nullptr ? module->path : link.file)) return;
      if (module != nullptr && module->binary != nullptr && is_loadstone(*module->binary)) return;
      // With one file as the target, the application's other copies are none of our business.
      const std::string winner = module != nullptr ? module->path : "";
      if (is_ort_library(disk_, application_.file) && is_within(winner, folder_)) return;
      need = {site.library(), platform_for(site.trial, disk_.binary(link.file)), evidence.destination(link.searched),
              winner};
    });
    disk_.stop_pretending();
    return need;
  }

  void add(const Need& need) {
    const std::string path = file_behind(disk_, join_path(need.folder, need.name));
    const auto is_there = [&](const Placement& placement) { return fold_case(placement.path) == fold_case(path); };
    if (need.folder.empty() || std::ranges::any_of(plan_.placements, is_there)) {
      fail_argument(
          "the program looks for {} in no folder of its own{}, so nothing was changed. Put Loadstone's "
          "library in a folder under that name, and add the folder to {}.",
          in_quotes(need.name), need.winner.empty() ? "" : " before it finds " + printable(disk_.spell(need.winner)),
          machine_.path_name());
    }
    // The program was built against the copy that it ships, if there is one.
    const auto shipped = std::ranges::find_if(originals_, [&](const std::string& file) {
      return fold_case(base_name(file)) == fold_case(need.name) && disk_.binary(file).sound();
    });
    const std::string model = shipped != originals_.end() ? *shipped : need.winner;
    place({disk_.is_file(path) ? Placement::Action::Replace : Placement::Action::Add, path, need.platform,
           need.winner.empty() ? "" : gpu_of_library(disk_, need.winner)},
          machine_.windows() ? model : "");
  }

  [[noreturn]] void fail_for_want_of_places(const Scan& scan) const {
    for (const Placement& placement : plan_.placements) {
      if (placement.platform.empty()) continue;
      fail_argument("{} is for {}, and there is no such library here. {}", in_quotes(disk_.spell(placement.path)),
                    placement.platform, advice_to_get(placement.platform));
    }
    const std::string folder = in_quotes(disk_.spell(folder_));
    const auto holds = [](const std::vector<std::string>& files, std::string_view pattern) {
      return std::ranges::any_of(files,
                                 [&](const std::string& file) { return matches(fold_case(last_name(file)), pattern); });
    };
    if (holds(scan.libraries, kPythonExtension))
      fail_argument(
          "in {}, ONNX Runtime is part of a Python extension. Name the whole environment. For a frozen program, swap "
          "in the environment that it is built from.",
          folder);
    if (holds(scan.others, "onnxruntime*.jar")) {
      fail_argument(
          "in {}, ONNX Runtime is inside a .jar file. Start Java with -Donnxruntime.native.onnxruntime.path=FILE, "
          "where FILE is Loadstone's library.",
          folder);
    }
    fail_argument("{} has no ONNX Runtime library, and no program in it asks for one. Name the application's folder.",
                  folder);
  }

  const Supply& supply_;
  SwapPlan& plan_;
  Machine& machine_;
  Disk& disk_;
  Question question_;
  Application application_;
  std::vector<Trial> trials_;
  std::string folder_;
  std::vector<std::string> originals_;
};

}  // namespace

SwapPlan plan_swap(const Options& options, const Supply& supply) {
  SwapPlan plan{machine_for(options)};
  SwapPlanner(options, supply, plan).plan();
  return plan;
}

}  // namespace loadstone::doctor
