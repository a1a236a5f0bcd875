#include "doctor/swap/gpu_builds.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

struct GpuBuild {
  std::string_view name;
  // The suffix of the export that adds the provider. It is empty if no export identifies the build.
  std::string_view request;
  std::string_view provider;  // The suffix of the provider's library name.
  std::string_view distributions;
  std::string_view runtime;  // A library that only its wheel has.
};

constexpr GpuBuild kGpuBuilds[] = {
    {"CUDA", "CUDA", "cuda", "*_gpu"},    {"DirectML", "DML", "dml", "*_directml", "DirectML.dll"},
    {"ROCm", "ROCM", "rocm", "*_rocm"},   {"ROCm", "MIGraphX", "migraphx", "*_migraphx"},
    {"WebGPU", "", "webgpu", "*_webgpu"}, {"OpenVINO", "", "openvino", "*_openvino"},
    {"QNN", "", "qnn", "*_qnn"},
};

bool has_provider_of(const Disk& disk, const std::string& folder, const GpuBuild& build) {
  return !disk.match(folder, message("*onnxruntime_providers_{}.*", build.provider)).empty();
}

}  // namespace

std::string gpu_of_library(const Disk& disk, const std::string& file) {
  const Binary& binary = disk.binary(file);
  if (is_loadstone(binary)) return "";
  for (const GpuBuild& build : kGpuBuilds) {
    const bool exported = !build.request.empty() &&
                          binary.exports.has(message("OrtSessionOptionsAppendExecutionProvider_{}", build.request));
    if (exported || has_provider_of(disk, folder_of(file), build)) return std::string(build.name);
  }
  return "";
}

std::vector<std::string> gpus_of_package(const Disk& disk, const std::string& package,
                                         const std::vector<Distribution>& distributions) {
  const std::string native = join_path(package, "capi");
  std::vector<std::string> names;
  for (const GpuBuild& build : kGpuBuilds) {
    const auto is_it = [&](const Distribution& other) { return matches(other.name, build.distributions); };
    const bool has_runtime = !build.runtime.empty() && disk.is_file(join_path(native, build.runtime));
    if (std::ranges::any_of(distributions, is_it) || has_runtime || has_provider_of(disk, native, build))
      add_once(names, std::string(build.name));
  }
  return names;
}

}  // namespace loadstone::doctor
