#include "doctor/swap/python_clients.h"

#include "base/format.h"
#include "base/platform/child_process.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/swap/requirements.h"
#include "doctor/vendors/places.h"

namespace loadstone::doctor {
namespace {

constexpr std::string_view kLackingNames[] = {"onnxruntime.training", "ModelPackage"};

// Wheels ship these beside their packages by mistake. Importing them may run a script.
constexpr std::string_view kStrayModules =
    "test|tests|docs|example|examples|benchmark|benchmarks|scripts|setup|conftest|__main__";

// The current folder must not hide a package, and a user's own packages may be off the path of whoever swaps.
constexpr std::string_view kImportScript =
    "import importlib, site, sys; sys.path[:] = filter(None, sys.path); "
    "sys.argv[1] in sys.path or (sys.path.insert(0, sys.argv[1]), site.addsitedir(sys.argv[1])); "
    "name = sys.argv[2]; del sys.argv[1:]; importlib.import_module(name)";

bool is_module_path(std::string_view path) {
  return !matches(path.substr(0, path.find('/')), kStrayModules) && std::ranges::all_of(path, [](char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '_' || letter == '/';
  });
}

// The outermost packages, which may lie in a namespace, and the modules at the top.
std::vector<std::string> modules_among(const std::vector<std::string>& sources) {
  std::vector<std::string> paths;
  for (const std::string& file : sources) {
    if (file.ends_with("/__init__.py")) paths.push_back(folder_of(file));
    if (!contains(file, "/")) paths.push_back(file.substr(0, file.rfind('.')));
  }
  std::ranges::sort(paths);
  std::vector<std::string> modules;
  std::string outer;
  for (const std::string& path : paths) {
    if (is_within(path, outer) || !is_module_path(path)) continue;
    outer = path;
    modules.push_back(replace_all(path, "/", "."));
  }
  return modules;
}

PythonClient describe_client(const Disk& disk, const std::string& packages, const std::string& info_folder) {
  std::vector<std::string> sources;
  for (const std::string& line : disk.read_lines(join_path(info_folder, "RECORD"))) {
    if (const std::string file = line.substr(0, line.find(',')); file.ends_with(".py")) sources.push_back(file);
  }
  const std::string folder = last_name(info_folder);
  PythonClient client = {replace_all(folder.substr(0, folder.find('-')), "_", "-"), modules_among(sources)};
  for (const std::string& file : sources) {
    const std::string code = disk.read(join_path(packages, file));
    if (!contains(code, "import onnxruntime") && !contains(code, "from onnxruntime")) continue;
    for (const std::string_view name : kLackingNames) {
      if (contains(code, name)) add_once(client.needs, std::string(name));
    }
  }
  return client;
}

}  // namespace

std::vector<PythonClient> find_python_clients(const Disk& disk, const PythonEnvironment& environment) {
  const std::vector<Distribution> own = environment.ort_distributions(disk);
  const auto is_ort = [&](const Requirement& requirement) {
    return matches(requirement.name, kOrtDistributions) ||
           std::ranges::count(own, requirement.name, &Distribution::name) > 0;
  };
  std::vector<PythonClient> clients;
  for (const std::string& folder : disk.match(environment.packages, "*.dist-info")) {
    if (std::ranges::count(own, folder, &Distribution::info_folder) == 0 &&
        std::ranges::any_of(requirements_of(disk, folder), is_ort))
      clients.push_back(describe_client(disk, environment.packages, folder));
  }
  return clients;
}

std::string import_failure(const PythonEnvironment& environment, const std::string& module) {
  using End = platform::ChildResult::End;
  // A first import of PyTorch from a cold disk can take a minute.
  constexpr std::chrono::minutes kLimit(3);
  const platform::ChildResult child =
      platform::run_child({environment.command, "-B", "-c", std::string(kImportScript), environment.packages, module},
                          {{"ORT_DISABLE_TELEMETRY", "1"}}, kLimit);
  if (child.end == End::NotStarted) return "Python does not start";
  if (child.end != End::Exited) return child.end == End::TimedOut ? "it hangs" : "it crashes";
  if (child.code == 0) return "";
  const std::vector<std::string> lines = split(trim(child.output), "\n");
  return lines.empty() ? message("it exits with status {}", child.code) : printable(trim(lines.back()));
}

}  // namespace loadstone::doctor
