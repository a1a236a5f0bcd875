#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {
namespace {

bool searches(const Dependency& dependency, std::string_view role) {
  return std::ranges::any_of(*dependency.link().searched,
                             [&](const SearchLocation& place) { return place.role == role; });
}

// If the copy is in a folder that this host or this method of loading does not search, returns a clause that says so.
// Otherwise returns an empty string.
std::string cause_in_the_search(const Evidence& evidence, const Dependency& dependency, const std::string& folder) {
  const Machine& machine = evidence.machine;
  const Disk& disk = evidence.disk();
  const Host& host = dependency.host();
  const bool on_path =
      std::ranges::any_of(machine.path, [&](const PathEntry& entry) { return disk.same(entry.folder, folder); });
  if (dependency.importer() != nullptr && dependency.importer()->binary->dependent_load_flags != 0 &&
      !dependency.link().starts_a_load()) {
    return message("{} limits the search with its DependentLoadFlags", dependency.asker());
  }
  if (dependency.link().name != dependency.library() && dependency.link().starts_a_load())
    return "it is asked for by a path in another folder";
  if (on_path && host.kind == HostKind::Packaged) return "a packaged application does not search PATH";
  if (on_path && host.kind == HostKind::Python && machine.windows())
    return "Python does not search PATH for what an extension needs";
  if (contains(fold_case(folder), "/runtimes/") && is_within(folder, evidence.application.folder)) {
    if (host.kind == HostKind::DotNetFramework) return ".NET Framework does not search runtimes folders";
    if (dependency.link().request.method == Method::DllImport || searches(dependency, "the assembly's folder")) {
      return "deps.json does not list that folder for this system";
    }
    return "only DllImport searches runtimes folders, and this load does not go through it";
  }
  if (machine.windows() && disk.same(folder, host.program_folder)) {
    return message("{} is loaded with the altered search path, which has its own folder in place of the program's",
                   base_name(dependency.start().name));
  }
  if (dependency.importer() != nullptr && disk.same(folder, folder_of(dependency.importer()->path))) {
    return machine.windows() ? "Windows looks beside the program, not beside the library that asks"
                             : message("{} has no run path that names its own folder", dependency.asker());
  }
  for (const Link& other : dependency.process().links) {
    for (const SearchLocation& place : *other.searched) {
      if (contains(place.role, "RUNPATH") && disk.same(place.folder, folder)) {
        return message("{} serves only what that file itself needs", place.role);
      }
    }
  }
  return "";
}

}  // namespace

Unreached explain_unreached(const Evidence& evidence, const Dependency& dependency, const std::string& copy) {
  const Machine& machine = evidence.machine;
  const std::string folder = folder_of(copy);
  const std::string folded = fold_case(folder);
  const std::string destination = evidence.destination(dependency.link().searched);
  const std::string copy_them = destination.empty() ? "" : message("copy the files to {}", evidence.spell(destination));
  const auto or_copy = [&](const std::string& fix) {
    return copy_them.empty() ? fix : message("{}, or {}", fix, copy_them);
  };

  for (const PathEntry& entry : machine.path) {
    if (!evidence.disk().same(entry.meant, folder) || !searches(dependency, machine.path_name())) continue;
    return {message("{} has that folder as {}, and {}", machine.path_name(), entry.text, entry.flaw),
            message("write that entry of {} as {}", machine.path_name(), evidence.spell(folder))};
  }
  if (dependency.host().kind == HostKind::Python && folded.ends_with("/torch/lib")) {
    return {"only PyTorch loads libraries from there", or_copy("import torch first, which loads them")};
  }
  if (dependency.host().kind == HostKind::Python && matches(folded, "*-packages/nvidia/*")) {
    const auto distributions = evidence.application.python
                                   ? evidence.application.python->ort_distributions(evidence.disk())
                                   : std::vector<Distribution>();
    const bool can_preload = !distributions.empty() && Version::in(distributions.back().version) >= Version{{1, 21}};
    if (can_preload) {
      return {"nothing loads NVIDIA's wheels unless it is asked to",
              or_copy("call onnxruntime.preload_dlls() before you create a session")};
    }
  }
  const bool configured = machine.system == System::Linux &&
                          std::ranges::any_of(machine.configured_folders(), [&](const std::string& other) {
                            return evidence.disk().same(other, folder);
                          });
  if (configured && searches(dependency, "ld.so.cache")) {
    return {
        "ld.so.cache does not have it, although ld.so.conf lists that folder", "update the cache", {"sudo ldconfig"}};
  }

  Unreached result{cause_in_the_search(evidence, dependency, folder), copy_them};
  const bool from_a_build = !dependency.host().assembly_folder.empty() && role_of(copy) == Role::OrtPlugIn;
  if (result.cause.empty() && (from_a_build || contains(folded, "/.nuget/"))) {
    return {"the build did not copy it to the output folder",
            or_copy("set its \"Copy to Output Directory\" in the project and build again")};
  }
  const bool path_would_do =
      !machine.windows() || searches(dependency, "the Windows folder") ||
      (machine.unknown && dependency.host().kind != HostKind::Python && dependency.host().kind != HostKind::Packaged);
  const bool by_path = dependency.link().starts_a_load() && dependency.link().name != dependency.library();
  if (result.cause.empty()) {
    result.cause = path_would_do ? message("that folder is not on {}", machine.path_name())
                                 : "this host does not search that folder";
  }
  const bool is_own = is_within(folder, evidence.application.folder) && !matches(folded, "*-packages/nvidia/*");
  if (path_would_do && !by_path && (!is_own || copy_them.empty())) {
    result.fix = copy_them.empty() ? message("put that folder on {}", machine.path_name())
                                   : message("{}, or put their folder on {}", copy_them, machine.path_name());
    result.commands = {extend_path_command(machine, folder)};
  } else if (dependency.host().kind == HostKind::Python && machine.windows() && !by_path) {
    result.fix = or_copy("pass that folder to os.add_dll_directory before the import");
  }
  if (contains(result.cause, "RUNPATH"))
    result.fix += ". Linked with --disable-new-dtags, that file would pass its folders on";
  if (result.fix.empty()) result.fix = "put the files beside the program";
  return result;
}

}  // namespace loadstone::doctor
