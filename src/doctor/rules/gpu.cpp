// NVIDIA's libraries that load, and do not fit each other or the driver.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"

namespace loadstone::doctor {
namespace {

void check_driver(const Evidence& evidence, const Dependency& dependency, const OldGpu* gpu,
                  std::vector<Problem>& problems) {
  const std::string& path = dependency.module()->path;
  const Version driver = product_version(evidence.disk(), path);
  const CudaRelease* cuda = cuda_release(dependency.cuda_release());
  const Severity severity =
      dependency.importer() != nullptr && dependency.process().links[dependency.importer()->via].optional
          ? Severity::Warning
          : Severity::Error;
  Problem problem{Kind::GpuDriver, severity, "CUDA will not start.", {dependency.culprit({path})}};
  if (contains(path, "/stubs/")) {
    problem.message = message("{} is the toolkit's stub, which is only for linking:", dependency.library());
    problem.fix = message("take that folder off {}", evidence.machine.path_name());
  } else if (gpu != nullptr && cuda != nullptr && cuda->major > gpu->last_cuda) {
    problem.message =
        message("This build is for CUDA {}, which has dropped this machine's {} GPU.", cuda->major, gpu->generation);
    advise_older_cuda(evidence, dependency, *gpu, problem);
  } else if (driver.known() && cuda != nullptr && newest_cuda_for(driver, evidence.machine.windows()) < cuda->major) {
    problem.message =
        message("CUDA {} needs NVIDIA's driver {} or later, and this machine has {}:", cuda->major,
                evidence.machine.windows() ? cuda->windows_driver : cuda->linux_driver, driver_version_text(driver));
    problem.fix = message("update the driver, from {}", identify(dependency.library()).product->page);
  } else {
    return;
  }
  problems.push_back(std::move(problem));
}

void check_cudnn_for_gpu(const Evidence& evidence, const Dependency& dependency, const OldGpu& gpu,
                         std::vector<Problem>& problems) {
  const std::string& path = dependency.module()->path;
  const std::vector<Package> owners = owners_of(evidence, path);
  const bool of_its_own_wheel = !owners.empty() && owners[0].name.starts_with("nvidia-cudnn");
  const Version version =
      of_its_own_wheel ? Version::in(owners[0].version).first(2) : product_version(evidence.disk(), path).first(2);
  if (version <= Version::in(gpu.last_cudnn)) return;
  Problem problem{Kind::GpuDriver,
                  dependency.severity(),
                  "cuDNN will fail.",
                  {dependency.culprit({path})},
                  message("cuDNN {} has dropped this machine's {} GPU:", version, gpu.generation)};
  const std::string wheel = wheel_for("cudnn", identify(dependency.library()).release, dependency.cuda_release(), &gpu);
  set_fix(problem, message("install cuDNN {} in its place", gpu.last_cudnn),
          of_its_own_wheel && !wheel.empty() ? evidence.pip({"install", wheel}) : "");
  problems.push_back(std::move(problem));
}

// The parts of cuDNN, and those of cuBLAS, work only with those of the same release.
void check_release(const Evidence& evidence, const Dependency& dependency, const Identity& identity,
                   std::vector<Problem>& problems) {
  const Disk& disk = evidence.disk();
  const auto version_of = [&](const std::string& path) {
    const std::string name = base_name(disk.look(path).physical);
    const Version version =
        contains(name, ".so.") ? Version::in(name.substr(name.find(".so."))) : disk.binary(path).version;
    return version.count >= 3 ? version : Version();
  };
  const std::string& path = dependency.module()->path;
  for (const Module& other : dependency.process().modules) {
    if (&other == dependency.module()) return;
    const Identity earlier = identify(base_name(other.path));
    // Wheels rename their copies, so that several releases can be in one process.
    if (other.binary == nullptr || earlier.component != identity.component || earlier.number != identity.number ||
        earlier.renamed || identity.renamed)
      continue;
    if (!version_of(path).known() || !version_of(other.path).known() || version_of(path) == version_of(other.path))
      continue;
    const char* product = identity.role() == Role::Cudnn ? "cuDNN" : "cuBLAS";
    problems.push_back(
        {Kind::WrongVersion,
         dependency.severity(),
         message("{} will fail.", product),
         {dependency.culprit({path, other.path})},
         message("{} is version {} and {} is {}, but all parts of {} must come from one release:", dependency.library(),
                 version_of(path), base_name(other.path), version_of(other.path), product),
         "keep the files of one release on the search path, and take the others off it"});
    return;
  }
}

}  // namespace

void check_gpu(const Evidence& evidence, std::vector<Problem>& problems) {
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (dependency.module() == nullptr || dependency.module()->via != dependency.link_index) return;
    const Identity identity = identify(dependency.library());
    const OldGpu* gpu = serves_the_gpu(identity.role()) ? oldest_gpu(evidence.machine.nvidia_gpus()) : nullptr;
    if (identity.stem == "nvcuda" || identity.stem == "cuda") check_driver(evidence, dependency, gpu, problems);
    if (identity.stem == "cudnn" && gpu != nullptr) check_cudnn_for_gpu(evidence, dependency, *gpu, problems);
    if (identity.component == "cudnn" || identity.component == "cublas")
      check_release(evidence, dependency, identity, problems);
  });
}

}  // namespace loadstone::doctor
