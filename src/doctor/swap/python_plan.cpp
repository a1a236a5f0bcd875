#include "doctor/swap/python_plan.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/step_content.h"
#include "doctor/rules/shell.h"
#include "doctor/swap/gpu_builds.h"
#include "doctor/swap/library_patch.h"
#include "doctor/swap/packaging.h"
#include "doctor/swap/stand_ins.h"

namespace loadstone::doctor {
namespace {

void refuse_shared_environment(const Machine& machine, const PythonEnvironment& environment) {
  const Disk& disk = machine.disk;
  const bool is_own = environment.virtual_environment || !environment.conda_prefix.empty();
  const bool is_managed = !disk.match(environment.prefix, "lib/python3*/EXTERNALLY-MANAGED").empty();
  if ((is_managed && !is_own) || machine.protects_folder(environment.packages)) {
    fail_argument(
        "{} belongs to the system's package manager, so nothing was changed. Swap in a virtual environment, or call "
        "loadstone.replace_onnxruntime() in the program.",
        in_quotes(disk.spell(environment.packages)));
  }
  refuse_signed_package(machine, environment.packages);
}

// As in a wheel's name: "312", or "313t" for a build without the GIL. Empty if nothing shows it.
std::string python_tag(const Disk& disk, const PythonEnvironment& environment) {
  std::string name = base_name(folder_of(environment.packages));
  for (const std::string& library : disk.match(folder_of(environment.interpreter), "python3##*.dll"))
    name = fold_case(base_name(library)).substr(0, std::string_view("python3##").size());
  return matches(name, "python3.#*|python3##") ? replace_all(name.substr(name.find('3')), ".", "") : "";
}

bool fits_python(const Disk& disk, const std::string& extension, const PythonEnvironment& environment) {
  const std::string platform = platform_of(disk.binary(extension));
  const Binary& interpreter = disk.binary(environment.interpreter).slice_for(disk.binary(extension).architecture);
  if (platform.empty() || platform != platform_of(interpreter)) return false;
  const std::string tag = python_tag(disk, environment);
  const bool has_stable_abi = matches(tag, "3##") && tag >= "312";
  return matches(base_name(extension), "_native.abi3.so|_native.pyd")
             ? has_stable_abi
             : matches(base_name(extension), message("_native.cpython-{0}-*|_native.cp{0}-*", tag));
}

std::string extension_for(const Machine& machine, const PythonEnvironment& environment, const AvailableBuilds& builds) {
  for (const std::string& extension : builds.python_extensions) {
    if (fits_python(machine.disk, extension, environment)) return extension;
  }
  const std::string python = environment.command.empty() ? "python" : machine.disk.spell(environment.command);
  fail_argument(
      "Loadstone's package is not in {}, and there is none for that Python here, so nothing was changed. Install its "
      "wheel, and swap again:\n    {}\nOr unpack the wheel, and name its folder with --from.",
      in_quotes(machine.disk.spell(environment.prefix)),
      shell_command(machine.system, {python, "-m", "pip", "install", "WHEEL"}));
}

std::vector<Step> copies_of_package(const Disk& disk, const std::string& extension, const AvailableBuilds& builds,
                                    const std::string& destination) {
  const std::string package = folder_of(extension);
  std::vector<std::string> files = {extension};
  for (const char* pattern : {"*.py", "*/*.py", "*/*/*.py", "*.pyi", "py.typed"}) {
    for (const std::string& file : disk.match(package, pattern)) files.push_back(file);
  }
  // A .pth file puts the copy after site-packages on sys.path, so a Loadstone that is installed later takes precedence.
  std::vector<Step> copies = {{destination + ".pth", "", last_name(destination) + "\n"}};
  for (const std::string& file : files)
    copies.push_back({destination + "/loadstone" + file.substr(package.size()), file});
  // The command is copied too, because loadstone.doctor() runs it.
  if (platform_of(disk.binary(builds.command)) == platform_of(disk.binary(extension)))
    copies.push_back(
        {destination + (extension.ends_with(".pyd") ? "/Scripts/loadstone.exe" : "/bin/loadstone"), builds.command});
  return copies;
}

// Packages such as onnxruntime-genai load the first file in capi/ whose name starts as ONNX Runtime's does. So that
// whole folder is set aside, and the new one has only this. Empty if we have no library for that Python.
std::optional<Step> library_for_package(const Machine& machine, const PythonEnvironment& environment,
                                        const AvailableBuilds& builds, const PythonSwap& swap) {
  const Disk& disk = machine.disk;
  const auto source =
      builds.libraries.find(platform_of(disk.binary(environment.interpreter).slice_for(machine.architecture)));
  if (source == builds.libraries.end()) return std::nullopt;
  const std::string name = machine.windows()                 ? "onnxruntime.dll"
                           : machine.system == System::Linux ? "libonnxruntime.so.1"
                                                             : "libonnxruntime.dylib";
  const std::string path = join_path(environment.packages, "onnxruntime/capi/" + name);
  const std::string gpu = swap.gpus.empty() ? "" : swap.gpus[0];
  return Step{path, source->second, library_in_place_of(disk, source->second, path, name, gpu)};
}

// The module comes before the native files, so that a swap that is cut short leaves a package that imports.
std::vector<Step> steps_in_package(const Disk& disk, const Step& module, const std::optional<Step>& library) {
  const std::string package = folder_of(module.path);
  std::vector<Step> steps;
  if (!is_there_already(disk, module)) {
    // Python need not check that bytecode is as new as its source.
    for (const std::string& bytecode : disk.match(package, "__pycache__/__init__.*.pyc")) steps.push_back({bytecode});
    steps.push_back(module);
  }
  const std::string native = join_path(package, "capi");
  if (library && disk.names_in(native).size() == 1 && is_there_already(disk, *library)) return steps;
  if (disk.is_folder(native)) steps.push_back({native});
  if (library) steps.push_back(*library);
  return steps;
}

void add_steps(std::vector<Step>& steps, const std::vector<Step>& more) {
  steps.insert(steps.end(), more.begin(), more.end());
}

}  // namespace

bool has_ort_package(const Disk& disk, const PythonEnvironment& environment) {
  return !environment.ort_distributions(disk).empty() || disk.is_folder(join_path(environment.packages, "onnxruntime"));
}

PythonSwap plan_python_swap(const Machine& machine, const PythonEnvironment& environment,
                            const AvailableBuilds& builds) {
  refuse_shared_environment(machine, environment);
  const Disk& disk = machine.disk;
  const std::string& packages = environment.packages;
  PythonSwap swap{environment};

  // Most packages require "onnxruntime", so that stand-in is added even if only a special build was installed. It sorts
  // first.
  const std::vector<Distribution> installed = environment.ort_distributions(disk);
  std::map<std::string, Distribution> newest = {{"onnxruntime", {"onnxruntime"}}};
  for (const Distribution& distribution : installed) {
    Distribution& kept = newest[distribution.name];
    if (Version::in(distribution.version) >= Version::in(kept.version)) kept = distribution;
    if (!distribution.is_stand_in()) swap.replaced.push_back(distribution);
  }
  for (const auto& [name, distribution] : newest) swap.stand_ins.push_back(stand_in_for(disk, packages, distribution));
  const std::string package = join_path(packages, "onnxruntime");
  swap.gpus = gpus_of_package(disk, package, swap.replaced);
  if (!swap.replaced.empty() && disk.is_folder(join_path(package, "training")))
    swap.losses.emplace_back("onnxruntime.training");

  // The first stand-in owns every file but the others' descriptions.
  std::vector<Step> owned;
  if (disk.match(packages, "loadstone-*.dist-info").empty()) {
    const std::string extension = extension_for(machine, environment, builds);
    swap.copied_package = folder_of(extension);
    owned = copies_of_package(disk, extension, builds, join_path(packages, kCopyFolderName));
  }
  add_steps(owned, stand_in_description(swap.stand_ins[0], owned.empty() ? "loadstone" : "numpy"));
  swap.steps = owned;
  std::vector<Distribution> inherited = installed;
  for (const Distribution& other : std::span(swap.stand_ins).subspan(1)) {
    const std::vector<Step> description = stand_in_description(other, "onnxruntime");
    add_steps(swap.steps, description);
    swap.steps.push_back(stand_in_record(disk, packages, other, description));
    std::erase_if(inherited, [&](const Distribution& old) { return old.info_folder == other.info_folder; });
  }
  std::erase_if(swap.steps, [&](const Step& step) { return is_there_already(disk, step); });

  const auto additions = std::ssize(swap.steps);
  for (const Distribution& old : installed) {
    if (std::ranges::count(swap.stand_ins, old.info_folder, &Distribution::info_folder) == 0)
      swap.steps.push_back({old.info_folder});
  }
  const Step module = stand_in_module(packages);
  const std::optional<Step> library = library_for_package(machine, environment, builds, swap);
  add_steps(swap.steps, steps_in_package(disk, module, library));
  if (swap.steps.empty()) return swap;

  owned.push_back(module);
  if (library) owned.push_back(*library);
  const Step record = stand_in_record(disk, packages, swap.stand_ins[0], owned, inherited, swap.steps);
  swap.steps.insert(swap.steps.begin() + additions, record);
  swap.clients = find_python_clients(disk, environment);
  return swap;
}

}  // namespace loadstone::doctor
