#include "doctor/swap/python_plan.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/step_content.h"
#include "doctor/rules/shell.h"
#include "doctor/swap/gpu_builds.h"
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
        "{} belongs to the system, so nothing was changed. Swap in a virtual environment, or call "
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
  std::vector<Step> copies;
  copies.reserve(files.size() + 1);
  for (const std::string& file : files)
    copies.push_back({destination + "/loadstone" + file.substr(package.size()), file});
  // The command is copied too, because loadstone.doctor() runs it.
  if (platform_of(disk.binary(builds.command)) == platform_of(disk.binary(extension)))
    copies.push_back(
        {destination + (extension.ends_with(".pyd") ? "/Scripts/loadstone.exe" : "/bin/loadstone"), builds.command});
  return copies;
}

std::vector<std::string> modules_lost_with(const Disk& disk, const std::string& package) {
  std::vector<std::string> modules;
  for (const std::string& file : disk.match(package, "*/__init__.py")) {
    const std::string name = last_name(folder_of(file));
    if (name != "capi" && name != "backend") modules.push_back("onnxruntime." + name);
  }
  return modules;
}

}  // namespace

bool has_ort_package(const Disk& disk, const PythonEnvironment& environment) {
  return !environment.ort_distributions(disk).empty() || disk.is_folder(join_path(environment.packages, "onnxruntime"));
}

PythonSwap plan_python_swap(const Machine& machine, const PythonEnvironment& environment,
                            const AvailableBuilds& builds) {
  refuse_shared_environment(machine, environment);
  const Disk& disk = machine.disk;
  PythonSwap swap{environment.packages};

  // Most packages require "onnxruntime", so that stand-in is added even if only a special build was installed. It sorts
  // first.
  const std::vector<Distribution> installed = environment.ort_distributions(disk);
  std::map<std::string, Distribution> newest = {{"onnxruntime", {"onnxruntime"}}};
  for (const Distribution& distribution : installed) {
    Distribution& kept = newest[distribution.name];
    if (Version::in(distribution.version) >= Version::in(kept.version)) kept = distribution;
    if (!distribution.is_stand_in()) swap.replaced.push_back(distribution);
  }
  for (const auto& [name, distribution] : newest)
    swap.stand_ins.push_back(stand_in_for(disk, swap.packages, distribution));

  std::vector<Step> copies;
  if (disk.match(swap.packages, "loadstone-*.dist-info").empty()) {
    const std::string extension = extension_for(machine, environment, builds);
    swap.copied_package = folder_of(extension);
    copies = copies_of_package(disk, extension, builds, join_path(swap.packages, kCopyFolderName));
  }
  swap.steps = stand_in_files(disk, swap.packages, swap.stand_ins, std::move(copies));
  std::erase_if(swap.steps, [&](const Step& step) { return is_there_already(disk, step); });

  for (const Distribution& old : installed) {
    if (std::ranges::find(swap.stand_ins, old.info_folder, &Distribution::info_folder) == swap.stand_ins.end())
      swap.steps.push_back({old.info_folder});
  }
  // Python imports a package in preference to a module of the same name, so this last step switches to Loadstone
  // atomically.
  if (const std::string package = join_path(swap.packages, "onnxruntime"); disk.is_folder(package)) {
    swap.losses = modules_lost_with(disk, package);
    swap.gpus = gpus_of_package(disk, package, swap.replaced);
    swap.steps.push_back({package});
  }
  return swap;
}

}  // namespace loadstone::doctor
