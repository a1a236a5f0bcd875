#include <utility>

#include "base/format.h"
#include "base/strings.h"
#include "doctor/loader/windows_search.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"
#include "doctor/rules/shell.h"
#include "doctor/vendors/packages.h"

namespace loadstone::doctor {
namespace {

void plan_wheels(const Evidence& evidence, const Dependency& dependency, int cuda, const OldGpu* gpu,
                 Problem& problem) {
  const auto add = [&](std::string_view component, int release) {
    if (const std::string wheel = wheel_for(component, release, cuda, gpu); !wheel.empty())
      add_once(problem.installs.wheels, wheel);
  };
  for (const Culprit& culprit : problem.culprits) {
    const Identity identity = identify(culprit.library);
    add(identity.component, identity.release);
    // Also install what these libraries depend on, which the simulation cannot see until they are installed.
    if (identity.role() == Role::Cudnn) add("cuda-nvrtc", 0);
    if (identity.component == "cufft") add("nvjitlink", 0);
  }
  if (dependency.process().architecture != Architecture::X64 || evidence.machine.system == System::MacOs)
    problem.installs.wheels.clear();
  problem.installs.folder = evidence.destination(dependency.link().searched);
  if (evidence.machine.windows()) {
    problem.installs.parts_folder =
        evidence.destination(windows_search_order(evidence.machine, dependency.host(), 0, ""));
  }
}

void advise_nvidia(const Evidence& evidence, const Dependency& dependency, const Identity& identity,
                   const Version& installed, Problem& problem) {
  const int cuda = dependency.cuda_release();
  const OldGpu* gpu = oldest_gpu(evidence.machine.nvidia_gpus());
  if (gpu != nullptr && cuda > gpu->last_cuda) return advise_older_cuda(evidence, dependency, *gpu, problem);
  const CudaRelease* release = cuda_release(cuda);
  const CudaRelease* other =
      identity.role() == Role::Cuda ? cuda_release(static_cast<int>(installed.numbers[0])) : nullptr;
  if (other != nullptr && gpu != nullptr && other->major > gpu->last_cuda) other = nullptr;
  std::string what = release_name(*identity.product, identity.role() == Role::Cuda ? cuda : identity.release);
  if (identity.role() == Role::Cuda && release != nullptr) what = message("CUDA {}", release->last);
  const bool too_new = identity.role() == Role::Cudnn && gpu != nullptr &&
                       std::cmp_equal(identity.release, Version::in(gpu->last_cudnn).numbers[0]);
  if (too_new) what = message("cuDNN {}", gpu->last_cudnn);
  if (identity.role() != Role::Cuda && cuda > 0) what += message(" for CUDA {}", cuda);
  if (too_new) what += message(", the last for this machine's {} GPU", gpu->generation);
  problem.fix = message("install {}{}, from {}", what, installed.known() ? message(" beside {}", installed) : "",
                        identity.product->page);

  const Role importer = dependency.importer() != nullptr ? role_of(dependency.asker()) : Role::Other;
  if (other != nullptr && (importer == Role::Provider || importer == Role::Ort)) {
    problem.fix = message("use an ONNX Runtime build for CUDA {} (by default, {}), or {}", other->major,
                          other->ort_versions, problem.fix);
    problem.ort_requirement = other->ort_requirement;
    if (dependency.host().kind == HostKind::Python)
      problem.commands = {evidence.pip({"install", std::string(other->ort_requirement)})};
  } else if (other != nullptr && importer == Role::Cudnn) {
    problem.fix = message("install the build of cuDNN that is for CUDA {}, or {}", other->major, problem.fix);
  }
  plan_wheels(evidence, dependency, cuda, gpu, problem);
}

// Fedora's and Alpine's tools find a package by the name of its library.
std::string system_install_command(const Machine& machine, const std::string& soname) {
  const auto exists = [&](const char* file) { return machine.system == System::Linux && !machine.find(file).empty(); };
  const std::string package = debian_package_of(soname);
  if (package.empty()) return "";
  if (exists("/etc/debian_version")) return shell_command(machine.system, {"sudo", "apt-get", "install", package});
  if (exists("/etc/alpine-release")) return shell_command(machine.system, {"apk", "add", "so:" + soname});
  if (exists("/etc/redhat-release") || exists("/etc/system-release"))
    return shell_command(machine.system, {"sudo", "dnf", "install", soname + "()(64bit)"});
  return "";
}

// One command for all the problem's libraries that the system has packages for.
bool advise_system_packages(const Evidence& evidence, Problem& problem) {
  std::vector<std::string> words;
  for (const Culprit& culprit : problem.culprits) {
    for (const std::string& word : split(system_install_command(evidence.machine, culprit.library), " "))
      add_once(words, word);
  }
  if (!words.empty()) set_fix(problem, "install the system's package", join(words, " "));
  return !words.empty();
}

void advise_unknown_library(const Evidence& evidence, const Dependency& dependency, Problem& problem) {
  const std::string library = dependency.library();
  const std::string importer = dependency.importer_path();
  const std::vector<Package> owners = owners_of(evidence, importer);
  const std::string user = importer.empty() ? "the program" : name_with_owner(evidence, importer);
  std::string package;
  std::vector<std::string> runtimes;
  for (const NativeAsset& asset :
       evidence.application.deps ? evidence.application.deps->assets : std::vector<NativeAsset>()) {
    if (asset.runtime.empty() || !same_library(base_name(asset.path), dependency.link().request.imported_as)) continue;
    package = asset.package.substr(0, asset.package.find('/'));
    add_once(runtimes, asset.runtime);
  }
  if (!package.empty()) {
    const std::string companion = matches(package, "SkiaSharp*|HarfBuzzSharp*")
                                      ? package.substr(0, package.find('.')) + ".NativeAssets.Linux"
                                      : "";
    problem.fix =
        message("add {}. {} has builds for {}",
                companion.empty() || evidence.machine.windows() ? "the package that has " + library + " for this system"
                                                                : "the package " + companion,
                package, list_some(runtimes));
    if (companion.empty() && evidence.machine.system == System::Linux)
      problem.fix = message("install the distribution's development package of {}, or {}",
                            library.substr(0, library.find('.')), problem.fix);
  } else if (identify(library).renamed && !owners.empty()) {
    set_fix(problem, message("install {} again, since the file is its own", owners[0]),
            reinstall_command(evidence, owners[0]));
  } else if (is_retired(library)) {
    problem.fix = message(
        "use a newer build of {}, since today's distributions have dropped {}. A link to another version is not safe",
        user, library);
  } else if (problem.kind == Kind::WrongVersion) {
    problem.fix = message(
        "use a build of {} for the version that is here, or install {} beside it. A link from one to the other is not "
        "safe",
        user, library);
  } else {
    const std::string destination = evidence.destination(dependency.link().searched);
    const std::string source = importer.empty() ? "get the file" : message("get it from whoever supplies {}", user);
    problem.fix = destination.empty() ? source + ", or install the package that has it"
                                      : message("{}, and put it in {}", source, evidence.spell(destination));
    problem.general = true;
  }
}

}  // namespace

void set_fix(Problem& problem, std::string fix, const std::string& command) {
  problem.fix = std::move(fix);
  if (!command.empty()) problem.commands = {command};
  // npm's commands work only in the project's folder.
  if (!command.empty() && !matches(command, "npm *|npx *")) problem.installs.commands = {command};
}

void advise_older_cuda(const Evidence& evidence, const Dependency& dependency, const OldGpu& gpu, Problem& problem) {
  const CudaRelease& last = *cuda_release(gpu.last_cuda);
  problem.fix = message("use a build for CUDA {}, the last for this machine's {} GPU", last.major, gpu.generation);
  const auto is_provider = [](const std::string& name) { return role_of(name) == Role::Provider; };
  if (std::ranges::none_of(dependency.process().chain_to(dependency.link_index), is_provider)) return;
  problem.ort_requirement = last.ort_requirement;
  set_fix(problem, message("{}. Of ONNX Runtime, that is {}", problem.fix, last.ort_versions),
          dependency.host().kind == HostKind::Python ? evidence.pip({"install", problem.ort_requirement}) : "");
}

bool advise_known_fault(const Evidence& evidence, const std::string& lacking, const std::string& file,
                        Problem& problem) {
  const std::vector<Package> owners = owners_of(evidence, file);
  const KnownFault* fault = known_fault(lacking, owners.empty() ? "" : owners[0].name);
  if (fault == nullptr) return false;
  // A known fault of that package is certain, whatever its code does first.
  if (fault->package != "*") problem.confirm();
  const std::string requirement(fault->requirement);
  set_fix(problem, message("install {}. {}", requirement, trim(fault->cause, ".")),
          owners.empty() ? "" : install_command(evidence, owners[0], requirement));
  return true;
}

std::optional<LikelyCause> known_cause(const Machine& machine, System system, const std::string& absent,
                                       const LoadFailure& failure) {
  if (const KnownFault* fault = known_fault(failure.undefined, "")) {
    return LikelyCause{"missing-symbol", std::string(trim(fault->cause, ".")), "the installed release is another",
                       message("install {}", fault->requirement)};
  }
  if (matches(failure.symbol, "CopyMemory|MoveMemory|FillMemory|ZeroMemory")) {
    return LikelyCause{"missing-symbol", message("{} is a macro, which only .NET Framework translates", failure.symbol),
                       "the program targets .NET Core, or .NET 5 or later",
                       message("set DllImport's EntryPoint to Rtl{}", replace_all(failure.symbol, "Copy", "Move"))};
  }
  if (!failure.is("not-found")) return std::nullopt;
  const Identity identity = identify(absent);
  LikelyCause cause{"missing-library", message("{} is not installed", absent),
                    "no file of that name is on the machine"};
  const std::string command = system == machine.system ? system_install_command(machine, absent) : "";
  if (const std::string package = debian_package_of(absent); !package.empty()) {
    cause.fix = command.empty() ? message("install its package, which on Debian and Ubuntu is {}", package) : command;
  } else if (is_retired(absent)) {
    cause.fix = "use a newer build of what needs it, since today's distributions have dropped that version";
  } else if (identity.product != nullptr && identity.role() != Role::Ort && identity.role() != Role::Provider) {
    const std::string product = release_name(*identity.product, identity.release);
    cause.text += message(". It belongs to {}", product);
    cause.fix = identity.product->advice.empty() ? "install " + product
                                                 : advice_for(*identity.product, "the program's architecture");
    const std::string page =
        identity.role() == Role::VisualCpp ? redistributable_link("x64") : std::string(identity.product->page);
    if (!page.empty()) cause.fix += message(" ({})", page);
  } else {
    return std::nullopt;
  }
  return cause;
}

void advise_install(const Evidence& evidence, const Dependency& dependency, const Version& installed,
                    Problem& problem) {
  const Identity identity = identify(dependency.library());
  const Product* product = identity.product;
  const Role role = identity.role();
  const std::string importer = dependency.importer_path();
  if (advise_known_fault(evidence, dependency.library(), importer, problem) ||
      advise_system_packages(evidence, problem))
    return;
  if (product == nullptr || identity.renamed) return advise_unknown_library(evidence, dependency, problem);
  if (role == Role::Cuda || role == Role::Cudnn || role == Role::TensorRt)
    return advise_nvidia(evidence, dependency, identity, installed, problem);
  problem.fix = advice_for(*product, architecture_name(dependency.process().architecture));
  if (role == Role::VisualCpp) {
    problem.installs.redistributable = architecture_name(dependency.process().architecture);
    problem.fix += message(" on that machine, from {}", redistributable_link(problem.installs.redistributable));
  } else if (!product->page.empty()) {
    problem.fix += message(" ({})", product->page);
  }
}

}  // namespace loadstone::doctor
