#include "base/format.h"
#include "base/strings.h"
#include "doctor/loader/windows_search.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"

namespace loadstone::doctor {
namespace {

void plan_wheels(const Evidence& evidence, const Dependency& dependency, int cuda, Problem& problem) {
  const auto add = [&](std::string_view component, int release) {
    if (const std::string wheel = wheel_for(component, release, cuda); !wheel.empty())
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
  const CudaRelease* release = cuda_release(cuda);
  const CudaRelease* other =
      identity.role() == Role::Cuda ? cuda_release(static_cast<int>(installed.numbers[0])) : nullptr;
  std::string what = release_name(*identity.product, identity.role() == Role::Cuda ? cuda : identity.release);
  if (identity.role() == Role::Cuda && release != nullptr) what = message("CUDA {}", release->last);
  if (identity.role() != Role::Cuda && cuda > 0) what += message(" for CUDA {}", cuda);
  problem.fix = message("install {}{}, from {}", what, installed.known() ? message(" beside {}", installed) : "",
                        identity.product->page);

  const Role importer = dependency.importer() != nullptr ? role_of(dependency.asker()) : Role::Other;
  if (other != nullptr && (importer == Role::Provider || importer == Role::Ort)) {
    problem.fix = message("use an ONNX Runtime build for CUDA {} (by default, {}), or {}", other->major,
                          other->ort_versions, problem.fix);
    if (dependency.host().kind == HostKind::Python)
      problem.commands = {evidence.pip({"install", std::string(other->ort_requirement)})};
  } else if (other != nullptr && importer == Role::Cudnn) {
    problem.fix = message("install the build of cuDNN that is for CUDA {}, or {}", other->major, problem.fix);
  }
  plan_wheels(evidence, dependency, cuda, problem);
}

}  // namespace

void advise_install(const Evidence& evidence, const Dependency& dependency, const Version& installed,
                    Problem& problem) {
  const Identity identity = identify(dependency.library());
  const Product* product = identity.product;
  const Role role = identity.role();
  if (role == Role::Cuda || role == Role::Cudnn || role == Role::TensorRt)
    return advise_nvidia(evidence, dependency, identity, installed, problem);
  if (product == nullptr) {
    const std::string destination = evidence.destination(dependency.link().searched);
    const std::string source = dependency.importer() != nullptr
                                   ? message("get it from whoever supplies {}", dependency.asker())
                                   : "get the file";
    problem.fix = destination.empty() ? source + ", or install the package that has it"
                                      : message("{}, and put it in {}", source, evidence.spell(destination));
    return;
  }
  problem.fix = product->advice;
  if (role == Role::VisualCpp) {
    problem.installs.redistributable = architecture_name(dependency.process().architecture);
    problem.fix += message(" on that machine, from {}", redistributable_link(problem.installs.redistributable));
  } else if (!product->page.empty()) {
    problem.fix += message(" ({})", product->page);
  }
  const bool has_apt =
      evidence.machine.system == System::Linux && !evidence.machine.find("/etc/debian_version").empty();
  if (!product->debian_package.empty() && has_apt) {
    problem.commands = problem.installs.commands = {message("sudo apt-get install {}", product->debian_package)};
  }
}

}  // namespace loadstone::doctor
