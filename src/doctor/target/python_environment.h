#pragma once

#include <optional>

#include "doctor/loader/host.h"
#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// An installed wheel.
struct Distribution {
  // This suffix ends the version of a distribution that swap installed in place of ONNX Runtime.
  static constexpr std::string_view kStandInLabel = "+loadstone";

  std::string name;  // In lower case, with underscores.
  std::string version;
  std::string info_folder;

  // With hyphens, as pip shows it.
  std::string spelled_name() const;
  bool is_stand_in() const { return version.ends_with(kStandInLabel); }
};

// An installation, a virtual or conda environment, or an unpacked wheel, which has only `packages`.
struct PythonEnvironment {
  std::string prefix;
  std::string packages;     // site-packages.
  std::string command;      // What the user runs.
  std::string interpreter;  // What really runs: for a virtual environment on Windows, the base installation's.
  std::string conda_prefix;
  bool virtual_environment = false;

  bool is_installation() const { return prefix != packages; }
  std::vector<Distribution> ort_distributions(const Disk& disk) const;
};

// Returns the environment that is at this path, or whose site-packages contains it.
std::optional<PythonEnvironment> python_environment_at(const Machine& machine, const std::string& path);

// Returns the environment of VIRTUAL_ENV, CONDA_PREFIX or the first Python on PATH. On another machine, only PATH is
// used.
std::optional<PythonEnvironment> active_python_environment(const Machine& machine);

bool is_python_extension(const Disk& disk, const std::string& file);

// The folders that conda's Python and the extension's own package add to the search on Windows.
std::vector<std::string> added_dll_folders(const Disk& disk, const PythonEnvironment& environment,
                                           const std::string& extension);

}  // namespace loadstone::doctor
