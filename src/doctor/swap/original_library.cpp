#include "doctor/swap/original_library.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/undo_record.h"
#include "doctor/target/python_environment.h"
#include "doctor/target/scan.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

// The newest come first.
std::vector<std::string> files_set_aside_in(const std::string& folder) {
  std::vector<std::string> files;
  for (const Change& change : read_undo_record(folder).changes) files.insert(files.begin(), change.aside);
  return files;
}

std::vector<std::string> libraries_of_package(const Disk& disk, const PythonEnvironment& python) {
  return disk.match(python.packages, "onnxruntime*/capi*/*onnxruntime.*");
}

std::vector<std::string> libraries_at(const Machine& machine, const std::string& path) {
  const Disk& disk = machine.disk;
  if (const std::optional<PythonEnvironment> python = python_environment_at(machine, path)) {
    if (std::vector files = libraries_of_package(disk, *python); !files.empty()) return files;
  }
  const Scan scan = scan_folder(disk, disk.is_folder(path) ? path : folder_of(path));
  std::vector<std::string> files = scan.libraries;
  for (const std::string& folder : scan.changed_folders)
    std::ranges::copy(files_set_aside_in(folder), std::back_inserter(files));
  return files;
}

}  // namespace

std::string find_original_library(const std::string& target) {
  const Machine machine({platform::this_system()});
  const Disk& disk = machine.disk;
  const auto has_entry = [&](const std::string& file) {
    const Binary& binary = disk.binary(file).slice_for(machine.architecture);
    return binary.exports.has("OrtGetApiBase") || binary.exports.has("_OrtGetApiBase");
  };
  const auto is_original = [&](const std::string& file) { return has_entry(file) && !is_loadstone(disk.binary(file)); };

  std::vector<std::string> files;
  if (target.empty()) {
    if (const std::optional<PythonEnvironment> python = active_python_environment(machine))
      files = libraries_of_package(disk, *python);
    std::ranges::copy(files_set_aside_in(absolute_path(".")), std::back_inserter(files));
  } else {
    const std::string path = absolute_path(target);
    if (!disk.is_file(path) && !disk.is_folder(path)) fail_argument("--with {} does not exist.", in_quotes(target));
    if (is_original(path)) return path;
    files = libraries_at(machine, path);
  }
  std::erase_if(files, [&](const std::string& file) {
    return !contains(fold_case(last_name(file)), "onnxruntime") || !is_original(file);
  });
  if (files.empty()) {
    fail_argument(
        "ONNX Runtime's library is not {}. Name it, or an application or Python environment that has it, with --with.",
        target.empty() ? "in the active Python environment" : "in " + in_quotes(target));
  }
  // An application may carry one for each platform.
  const auto native = std::ranges::find_if(files, [&](const std::string& file) {
    const Binary& binary = disk.binary(file).slice_for(machine.architecture);
    return binary.format == machine.binary_format() && binary.architecture == machine.architecture;
  });
  return native != files.end() ? *native : files.front();
}

}  // namespace loadstone::doctor
