#include "doctor/target/python_loads.h"

#include <map>

#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/products.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

// Most of Python's own extensions need libraries that a working installation may lack, such as Tk.
void add_standard_extensions(const Disk& disk, const Application& application, std::vector<PythonLoad>& loads) {
  for (const char* pattern : {"DLLs/*.pyd", "lib/python3*/lib-dynload/*.so"}) {
    for (const std::string& file : disk.match(application.python->prefix, pattern)) {
      if (is_core_python_module(base_name(file)) || same_library(base_name(file), application.failure.library_name()))
        loads.push_back({file});
    }
  }
}

// A package with libraries and no extension opens them through ctypes or cffi, perhaps only some of them.
void add_ctypes_libraries(const Disk& disk, const Application& application, const std::vector<std::string>& libraries,
                          std::vector<PythonLoad>& loads) {
  const std::string& packages = application.python->packages;
  const auto package_of = [&](const std::string& file) { return file.substr(0, file.find('/', packages.size() + 1)); };
  std::map<std::string, std::vector<std::string>> by_package;
  for (const std::string& file : libraries) {
    if (is_within(file, packages) && !disk.binary(file).managed) by_package[package_of(file)].push_back(file);
  }
  for (const PythonLoad& load : loads) by_package.erase(package_of(load.file));
  const auto opens = [&](const std::string& source) {
    return matches(disk.read(source), "*import ctypes*|*from ctypes*|*dlopen(*");
  };
  const auto fits = [&](const std::string& file) { return disk.binary(file).fits(application.host.architecture); };
  for (const auto& [package, files] : by_package) {
    if (std::ranges::none_of(disk.match(package, "*.py"), opens)) continue;
    const bool has_a_build = std::ranges::any_of(files, fits);
    for (const std::string& file : files) {
      if (!has_a_build || fits(file)) loads.push_back({file, has_a_build && files.size() > 1, true});
    }
  }
}

}  // namespace

std::vector<PythonLoad> python_loads(const Disk& disk, const Application& application,
                                     const std::vector<std::string>& libraries) {
  std::vector<PythonLoad> loads;
  for (const std::string& file : libraries) {
    if (is_python_extension(disk, file)) loads.push_back({file, false, role_of(file) != Role::Ort});
  }
  std::ranges::stable_partition(loads, [](const PythonLoad& load) { return role_of(load.file) == Role::Ort; });
  if (!application.python) return loads;
  if (application.scan.folder == application.python->packages) add_standard_extensions(disk, application, loads);
  add_ctypes_libraries(disk, application, libraries, loads);
  return loads;
}

std::string torch_folder_for(const Disk& disk, const Application& application, const std::string& library) {
  const auto is_of_torch = [](const Import& import) {
    return matches(identify(import.library).stem, "c10|torch|torch_*");
  };
  if (!application.python || std::ranges::none_of(disk.binary(library).imports, is_of_torch)) return "";
  const std::vector<std::string> found = disk.match(application.python->packages, "torch/lib");
  return found.empty() ? "" : found[0];
}

}  // namespace loadstone::doctor
