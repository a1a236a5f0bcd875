#include "doctor/swap/plan.h"

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/query.h"
#include "doctor/repair/step_content.h"
#include "doctor/swap/gpu_builds.h"
#include "doctor/swap/library_patch.h"
#include "doctor/swap/packaging.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

constexpr std::string_view kPythonExtension = "onnxruntime_pybind11_state*";

bool names_ort(std::string_view name) { return identify(base_name(name)).stem == "onnxruntime"; }

// The file's name is checked too, because a library that merely embeds ONNX Runtime may also export its entry point,
// and must not be replaced.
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

// Returns an empty string if the path is not a symbolic link.
std::string target_of_link(const std::string& path) {
  std::error_code no_link;
  const std::filesystem::path link = platform::system_path_from_text(path);
  const std::filesystem::path target = std::filesystem::read_symlink(link, no_link);
  return no_link ? "" : absolute_path(platform::text_of_path(link.parent_path() / target));
}

// Follows symbolic links within the library's folder, since programs may ask for it by any of those names.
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

// `scan` covers site-packages. Only a few other folders are added, because conda keeps its cache and other environments
// under the same prefix.
Scan widen_to_environment(const Machine& machine, const PythonEnvironment& python, Scan scan) {
  const Disk& disk = machine.disk;
  for (const char* pattern : {"*onnxruntime*", "lib/*onnxruntime*", "Library/bin/*onnxruntime*"}) {
    for (const std::string& file : disk.match(python.prefix, pattern)) {
      if (disk.is_file(file) && !contains(last_name(file), ".loadstone-") && !machine.protects(file))
        scan.libraries.push_back(file);
    }
  }
  std::erase_if(scan.libraries,
                [&](const std::string& file) { return is_within(file, join_path(python.packages, "onnxruntime")); });
  std::erase_if(scan.models, [&](const std::string& model) {
    return is_within(model, join_path(python.packages, "onnxruntime")) ||
           is_within(model, join_path(python.packages, "onnx/backend/test"));
  });
  return scan;
}

class SwapPlanner {
 public:
  SwapPlanner(const Options& options, const AvailableBuilds& builds, SwapPlan& plan)
      : builds_(builds), plan_(plan), machine_(*plan.machine), disk_(machine_.disk) {
    std::vector<std::string> notes;  // Doctor gives them afterwards.
    query_ = query_for(machine_, options, notes);
    refuse_signed_package(machine_, query_.target);
    follow_loads();
    folder_ = application_.folder;
  }

  void plan() {
    const std::optional<PythonEnvironment> python = whole_environment();
    const Scan scan = python ? widen_to_environment(machine_, *python, scan_of(python->packages)) : scan_of(folder_);
    const bool one_file = is_ort_library(disk_, application_.file);
    for (const std::string& file : one_file ? std::vector{file_behind(disk_, application_.file)} : scan.libraries) {
      if (is_ort_library(disk_, file)) originals_.push_back(file);
    }
    plan_.models = scan.models;

    for (const std::string& file : originals_) {
      // A symbolic link to another of these files needs no change, since it will lead to our library.
      const std::string target = target_of_link(file);
      if (target.empty() || !has(originals_, disk_.look(target).path)) replace(file);
    }
    // Each placement is compared with the real disk, so the planned steps are simulated only while loads are followed.
    while (const std::optional<Need> need = first_unmet_need()) add(*need);
    const bool places_none = std::ranges::count(plan_.placements, Placement::Action::Leave, &Placement::action) ==
                             std::ssize(plan_.placements);
    if (python && (places_none || has_ort_package(disk_, *python))) {
      plan_.python = plan_python_swap(machine_, *python, builds_);
      plan_.steps.insert(plan_.steps.end(), plan_.python->steps.begin(), plan_.python->steps.end());
    } else if (places_none) {
      fail_for_want_of_places(scan);
    }
  }

 private:
  // A load of ONNX Runtime that would not find Loadstone's library.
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
    return has(names, query_.target) ? python : std::nullopt;
  }

  Scan scan_of(const std::string& folder) const {
    return application_.scan.folder == folder ? application_.scan : scan_folder(disk_, folder);
  }

  void follow_loads() {
    application_ = find_application(machine_, query_);
    simulations_.clear();
    for (const Scenario& scenario : application_.scenarios) {
      if (!scenario.alternative) simulations_.push_back(simulate(machine_, scenario));
    }
  }

  // An application may be prepared here for another machine, so the platform that it is built for takes precedence over
  // this machine's.
  std::string platform_for(const Simulation& simulation, const Binary& replaced) const {
    const Host& host = simulation.scenario.host;
    const Binary& program = disk_.binary(host.program).slice_for(simulation.process.architecture);
    Architecture architecture = program.managed ? Architecture::Unknown : program.architecture;
    if (architecture == Architecture::Unknown) architecture = host.built_for;
    if (architecture == Architecture::Unknown) architecture = simulation.process.architecture;
    if (machine_.system != System::Linux) return platform_name(machine_.binary_format(), architecture);
    const bool for_musl = program.interpreter.empty() && machine_.live && contains(platform_of(replaced), "musl");
    return platform_name(Format::Elf, architecture,
                         for_musl ? CLibrary::Musl : machine_.linux_loader(architecture, program.interpreter).library);
  }

  // Returns the platform of the process that loads this file. It is empty if none does, or if doctor only guesses that
  // one might.
  std::string platform_of_loader(const std::string& file) const {
    for (const Simulation& simulation : simulations_) {
      const Host& host = simulation.scenario.host;
      const bool host_is_known = !host.program.empty() || !host.assembly_folder.empty();
      const bool in_usual_place =
          names_ort(file) && (folder_of(file) == host.program_folder || has(host.native_folders, folder_of(file)));
      const auto is_it = [&](const std::string& path) { return !path.empty() && disk_.same(path, file); };
      const auto tries_it = [&](const Link& link) {
        const bool is_certain = host_is_known && (in_usual_place || !contains(link.name, "/"));
        if (!is_certain && disk_.binary(file).sound()) return false;
        return is_it(link.module != kNone ? simulation.process.modules[link.module].path : link.file) ||
               (link.module == kNone && std::ranges::any_of(link.other_architectures, is_it));
      };
      if (std::ranges::any_of(simulation.process.links, tries_it)) return platform_for(simulation, disk_.binary(file));
    }
    return "";
  }

  void replace(const std::string& file) {
    const std::string loader = platform_of_loader(file);
    const std::string platform =
        loader.empty() ? platform_of(disk_.binary(file).slice_for(machine_.architecture)) : loader;
    if (loader.empty() && !builds_.libraries.contains(platform)) {
      plan_.placements.push_back({Placement::Action::Leave, file, platform});
    } else {
      place({Placement::Action::Replace, file, platform, gpu_of_library(disk_, file)}, file);
    }
  }

  // `model` is the file whose ordinals or SONAME the program expects.
  void place(Placement placement, const std::string& model) {
    const std::string spelled = in_quotes(disk_.spell(placement.path));
    const auto source = builds_.libraries.find(placement.platform);
    if (source == builds_.libraries.end()) {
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
    const Evidence evidence{machine_, application_, simulations_};
    std::optional<Need> need;
    evidence.for_each_dependency([&](const Dependency& dependency) {
      const Link& link = dependency.link();
      const Module* module = dependency.module();
      // Adding a copy does not help a load by full path, or a load of a file that the plan already covers.
      const auto is_planned = [&](const std::string& file) {
        return std::ranges::any_of(originals_, [&](const std::string& other) { return disk_.same(other, file); });
      };
      if (need || !names_ort(link.name) || contains(link.name, "/") || link.abandoned) return;
      // A jar unpacks its own copy, and loads that by path.
      if (Disk::is_in_jar(dependency.start().name)) return;
      if (is_planned(module != nullptr ? module->path : link.file)) return;
      if (module != nullptr && module->binary != nullptr && is_loadstone(*module->binary)) return;
      // If the target is a single file, the application's other copies are left alone.
      const std::string winner = module != nullptr ? module->path : "";
      if (is_ort_library(disk_, application_.file) && is_within(winner, folder_)) return;
      need = {dependency.library(), platform_for(dependency.simulation, disk_.binary(link.file)),
              evidence.destination(link.searched), winner};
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

  const AvailableBuilds& builds_;
  SwapPlan& plan_;
  Machine& machine_;
  Disk& disk_;
  Query query_;
  Application application_;
  std::vector<Simulation> simulations_;
  std::string folder_;
  std::vector<std::string> originals_;
};

}  // namespace

SwapPlan plan_swap(const Options& options, const AvailableBuilds& builds) {
  SwapPlan plan{machine_for(options)};
  SwapPlanner(options, builds, plan).plan();
  return plan;
}

}  // namespace loadstone::doctor
