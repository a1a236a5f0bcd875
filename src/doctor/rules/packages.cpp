// Two packages that claim the same files.
#include <functional>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/file_digest.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"

namespace loadstone::doctor {
namespace {

// The distribution whose RECORD describes the file that is there. Null if none does.
const Distribution* owner_of(const Disk& disk, const std::vector<Distribution>& distributions,
                             const std::string& packages, const std::string& file) {
  const std::string relative = file.substr(std::min(packages.size() + 1, file.size()));
  std::string hash;
  for (const Distribution& distribution : distributions) {
    for (const std::string& line : disk.read_lines(join_path(distribution.info_folder, "RECORD"))) {
      const std::vector<std::string> fields = split(trim(line), ",");
      if (fields.size() != 3 || fields[0] != relative || fields[2] != std::to_string(disk.binary(file).size)) continue;
      if (hash.empty()) hash = record_hash(file_digest(disk.look(file).physical));
      if (fields[1] == hash) return &distribution;
    }
  }
  return nullptr;
}

Problem overridden_swap(const Evidence& evidence, const PythonEnvironment& python, const Distribution& later) {
  return {Kind::PackageConflict,
          Severity::Warning,
          "",
          {{"onnxruntime"}},
          message("{} {} was installed after the swap, so Python imports it rather than Loadstone.",
                  later.spelled_name(), later.version),
          "swap again, if you want Loadstone",
          {evidence.command({"loadstone", "swap", evidence.spell(python.prefix)})}};
}

void check_distributions(const Evidence& evidence, const PythonEnvironment& python, std::vector<Problem>& problems) {
  std::vector<Distribution> distributions = python.ort_distributions(evidence.disk());
  const bool was_swapped = std::erase_if(distributions, std::mem_fn(&Distribution::is_stand_in)) > 0;
  if (was_swapped && !distributions.empty()) problems.push_back(overridden_swap(evidence, python, distributions[0]));
  if (distributions.size() < 2) return;
  const std::vector<std::string> cores =
      evidence.disk().match(python.packages, "onnxruntime/capi/onnxruntime_pybind11_state*");
  const Distribution* winner =
      cores.empty() ? nullptr : owner_of(evidence.disk(), distributions, python.packages, cores[0]);
  // Someone who installed a special build, such as onnxruntime-gpu, beside the plain one wants the special build.
  const auto special =
      std::ranges::find_if(distributions, [](const Distribution& other) { return other.name != "onnxruntime"; });
  const Distribution& wanted = winner != nullptr && winner->name != "onnxruntime" ? *winner
                               : special != distributions.end()                   ? *special
                                                                                  : distributions.back();

  Problem problem{Kind::PackageConflict, winner == &wanted ? Severity::Warning : Severity::Error};
  Culprit culprit{cores.empty() ? "onnxruntime" : base_name(cores[0])};
  std::vector<std::string> names;
  std::vector<std::string> uninstall{"uninstall", "--yes"};
  for (const Distribution& distribution : distributions) {
    names.push_back(message("{} {}", distribution.spelled_name(), distribution.version));
    add_once(uninstall, distribution.spelled_name());
    culprit.found.push_back(distribution.info_folder);
  }
  problem.culprits = {culprit};
  problem.headline =
      problem.is_error() ? message("{} is not the ONNX Runtime that Python will import.", wanted.spelled_name()) : "";
  problem.message = message("{} are installed over each other, and {}:", join_words(names),
                            winner != nullptr ? message("the files of {} won", winner->spelled_name())
                                              : "doctor cannot tell whose files won");
  problem.fix = message("remove them all, since they share their files, and install only {}", wanted.spelled_name());
  problem.commands = {evidence.pip(uninstall),
                      evidence.pip({"install", "--no-deps", wanted.spelled_name() + "==" + wanted.version})};
  problem.installs.commands = problem.commands;
  problems.push_back(std::move(problem));
}

void check_deps_json(const Evidence& evidence, const DepsJson& deps, std::vector<Problem>& problems) {
  std::map<std::string, std::vector<std::string>> owners;
  for (const NativeAsset& asset : deps.assets) add_once(owners[fold_case(asset.path)], asset.package);
  // The .NET SDK may have removed the losing package's file from deps.json, so ONNX Runtime's packages are also
  // recognized by name.
  for (const std::string& package : deps.packages) {
    const std::string name = lower_case(package.substr(0, package.find('/')));
    if (matches(name, "microsoft.ml.onnxruntime|microsoft.ml.onnxruntime.gpu|microsoft.ml.onnxruntime.directml")) {
      owners[evidence.machine.windows() ? "onnxruntime.dll" : "libonnxruntime.so"].push_back(package);
    }
  }
  std::vector<std::vector<std::string>> reported;
  for (auto& [path, packages] : owners) {
    std::ranges::sort(packages);
    packages.erase(std::ranges::unique(packages).begin(), packages.end());
    // The conflict does not matter once Loadstone's library has replaced the file.
    const bool settled = contains(path, "onnxruntime") && has_loadstone(evidence.disk(), evidence.application);
    if (packages.size() < 2 || settled || has(reported, packages)) continue;
    reported.push_back(packages);
    problems.push_back({Kind::PackageConflict,
                        Severity::Error,
                        message("The wrong {} may load.", base_name(path)),
                        {{base_name(path)}},
                        message("{} each bring their own {}, and only one can be in the output.", join_words(packages),
                                base_name(path)),
                        "keep one of these packages in the project and in those that it references, and build again"});
  }
}

}  // namespace

void check_packages(const Evidence& evidence, std::vector<Problem>& problems) {
  const Application& application = evidence.application;
  const bool about_ort = application.file.empty() || contains(fold_case(application.file), "onnxruntime");
  if (application.python && about_ort) check_distributions(evidence, *application.python, problems);
  if (application.deps) check_deps_json(evidence, *application.deps, problems);
}

}  // namespace loadstone::doctor
