#include "doctor/target/python_environment.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/target/scan.h"
#include "doctor/vendors/places.h"

namespace loadstone::doctor {
namespace {

std::string first_match(const Disk& disk, const std::string& folder, std::initializer_list<std::string_view> patterns) {
  for (const std::string_view pattern : patterns) {
    if (const std::vector<std::string> found = disk.match(folder, pattern); !found.empty()) return found[0];
  }
  return "";
}

std::string packages_under(const Disk& disk, const std::string& prefix) {
  // Versions with two digits are tried first, since conda also has a link named python3.1.
  return first_match(
      disk, prefix,
      {"Lib/site-packages", "lib/python3.##*/site-packages", "lib/python3.*/site-packages", "lib/python3*/*-packages"});
}

std::string venv_home(const Machine& machine, const std::string& prefix) {
  for (const std::string& line : machine.disk.read_lines(join_path(prefix, "pyvenv.cfg"))) {
    const size_t equals = line.find('=');
    if (equals == line.npos || lower_case(trim(line.substr(0, equals))) != "home") continue;
    return machine.disk.look(machine.disk.locate(trim(line.substr(equals + 1)), prefix)).path;
  }
  return "";
}

bool installs_ort_package(const Disk& disk, const std::string& info_folder) {
  return std::ranges::any_of(disk.read_lines(join_path(info_folder, "RECORD")),
                             [](const std::string& line) { return line.starts_with("onnxruntime/__init__.py,"); });
}

// A user's own packages, and Debian's in /usr/local, are for a Python that is installed elsewhere.
std::string python_for_packages(const Machine& machine, const std::string& packages) {
  const Disk& disk = machine.disk;
  const std::string version = lower_case(base_name(folder_of(packages)));
  if (machine.windows()) {
    for (const PathEntry& entry : machine.path) {
      if (disk.is_file(join_path(entry.folder, version + ".dll")))
        return first_match(disk, entry.folder, {"python.exe"});
    }
  } else if (matches(packages, "*local/lib*/python3.*/*-packages")) {
    for (const std::string& folder : split(machine.variable("PATH") + ":/usr/local/bin:/usr/bin", ":")) {
      const std::string python = first_match(disk, disk.locate(folder), {version});
      if (disk.binary(python).sound()) return python;
    }
  }
  return "";
}

PythonEnvironment describe_environment(const Machine& machine, const std::string& prefix, const std::string& packages) {
  const Disk& disk = machine.disk;
  PythonEnvironment environment{prefix, packages};
  environment.virtual_environment = disk.is_file(join_path(prefix, "pyvenv.cfg"));
  const std::string home = venv_home(machine, prefix);
  if (machine.windows()) {
    environment.command = first_match(disk, prefix, {"python.exe", "Scripts/python.exe"});
    environment.interpreter =
        environment.virtual_environment ? first_match(disk, home, {"python.exe"}) : environment.command;
  } else {
    const std::string versioned = "bin/" + base_name(folder_of(packages));
    environment.command = first_match(disk, prefix, {versioned, "bin/python3", "bin/python"});
    environment.interpreter = environment.command;
  }
  if (environment.command.empty() && !environment.virtual_environment)
    environment.command = environment.interpreter = python_for_packages(machine, packages);
  if (!disk.binary(environment.interpreter).sound()) environment.interpreter.clear();
  for (const std::string& folder : {home, prefix}) {
    if (disk.look(folder, "conda-meta").kind == Disk::Kind::Folder) environment.conda_prefix = folder;
  }
  return environment;
}

}  // namespace

std::string Distribution::spelled_name() const { return replace_all(name, "_", "-"); }

std::vector<Distribution> PythonEnvironment::ort_distributions(const Disk& disk) const {
  std::vector<Distribution> found;
  for (const std::string& folder : disk.match(packages, "*-*.dist-info")) {
    const std::string text = lower_case(base_name(folder.substr(0, folder.rfind('.'))));
    const std::string name = replace_all(text.substr(0, text.rfind('-')), "-", "_");
    const Distribution distribution{name, text.substr(text.rfind('-') + 1), folder};
    // The list of distributions is never complete, since each new provider is published under a new name.
    const bool is_other_build =
        name.starts_with("onnxruntime_") && (distribution.is_stand_in() || installs_ort_package(disk, folder));
    if (matches(name, kOrtDistributions) || is_other_build) found.push_back(distribution);
  }
  return found;
}

std::optional<PythonEnvironment> python_environment_at(const Machine& machine, const std::string& path) {
  const Disk& disk = machine.disk;
  for (std::string folder = path; folder != folder_of(folder) && folder != disk.root(); folder = folder_of(folder)) {
    if (!matches(lower_case(base_name(folder)), "site-packages|dist-packages")) continue;
    const std::string above = folder_of(folder);
    const bool in_lib = lower_case(base_name(above)) == "lib";
    if (machine.windows() && matches(base_name(above), "Python3#*"))
      return describe_environment(machine, above, folder);
    if (!in_lib && !base_name(above).starts_with("python")) return PythonEnvironment{folder, folder};
    return describe_environment(machine, in_lib ? folder_of(above) : folder_of(folder_of(above)), folder);
  }
  if (const std::string packages = packages_under(disk, path); !packages.empty()) {
    return describe_environment(machine, path, packages);
  }
  // An unpacked wheel, or a file in one of its packages.
  std::string folder = disk.is_folder(path) ? path : folder_of(path);
  for (int up = 0; up < 4; ++up, folder = folder_of(folder)) {
    if (!disk.match(folder, "*.dist-info").empty()) return PythonEnvironment{folder, folder};
    if (!disk.is_file(join_path(folder, "__init__.py"))) break;
  }
  return std::nullopt;
}

std::optional<PythonEnvironment> active_python_environment(const Machine& machine) {
  const Disk& disk = machine.disk;
  std::vector<std::string> prefixes;
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const std::string value = machine.variable(name); !value.empty()) prefixes.push_back(disk.locate(value));
  }
  std::vector<std::string> folders;
  if (machine.windows()) {
    for (const PathEntry& entry : machine.path) folders.push_back(entry.folder);
  } else {
    for (const std::string& text : split(machine.variable("PATH"), ":")) folders.push_back(disk.locate(text));
  }
  for (const std::string& folder : folders) {
    if (first_match(disk, folder, {"python.exe", "python3"}).empty()) continue;
    prefixes.insert(prefixes.end(), {folder, folder_of(folder)});
  }
  for (const std::string& prefix : prefixes) {
    const std::string packages = packages_under(disk, prefix);
    if (!packages.empty()) return describe_environment(machine, disk.look(prefix).path, packages);
  }
  return std::nullopt;
}

bool is_python_extension(const Disk& disk, const std::string& file) {
  const std::string name = lower_case(base_name(file));
  if (matches(name, "*.pyd|*.cpython-*.so|*.abi3.so")) return true;
  return name.ends_with(".so") && !name.starts_with("lib") &&
         (disk.binary(file).exports.has_prefix("PyInit_") || disk.binary(file).exports.has_prefix("_PyInit_"));
}

std::vector<std::string> added_dll_folders(const Disk& disk, const PythonEnvironment& environment,
                                           const std::string& extension) {
  std::vector<std::string> folders;
  if (is_within(extension, environment.packages)) {
    const std::string package =
        join_path(environment.packages, split(extension.substr(environment.packages.size() + 1), "/")[0]);
    const std::string code =
        disk.read(join_path(package, "__init__.py")) + disk.read(join_path(package, "_distributor_init.py"));
    // Doctor does not run the package's code. If that code adds DLL folders, assume that they are the package's own
    // folders that hold DLLs.
    if (contains(code, "add_dll_directory") || contains(code, ".libs")) {
      for (const std::string& libs : disk.match(environment.packages, "*.libs")) {
        if (contains(code, base_name(libs))) folders.push_back(libs);
      }
      for (const std::string& file : scan_folder(disk, package).libraries) {
        if (lower_case(file).ends_with(".dll")) add_once(folders, folder_of(file));
      }
    }
  }
  for (const char* name : {"Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin"}) {
    const Disk::Entry& entry = disk.look(environment.conda_prefix, name);
    if (entry.kind == Disk::Kind::Folder) folders.push_back(entry.path);
  }
  return folders;
}

}  // namespace loadstone::doctor
