#include "doctor/rules/survey.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

class Survey {
 public:
  explicit Survey(const Evidence& evidence) : evidence_(evidence), disk_(evidence.disk()) {
    evidence.for_each_dependency([&](const Dependency& dependency) {
      const Identity identity = identify(dependency.library());
      if (dependency.importer() == nullptr || role_of(dependency.asker()) != Role::Provider) return;
      if (identity.role() == Role::Cuda && dependency.cuda_release() > 0)
        needs_[Role::Cuda] = {identity.product, dependency.cuda_release()};
      if (identity.stem == "cudnn" || identity.stem == "nvinfer")
        needs_[identity.role()] = {identity.product, identity.release};
    });
  }

  std::vector<Installation> take() {
    if (evidence_.machine.windows()) add_runtimes();
    if (evidence_.machine.system != System::MacOs) {
      add_driver();
      add_nvidia("CUDA", {"cudart", "cublaslt"});
      add_nvidia("cuDNN", {"cudnn"});
      add_nvidia("TensorRT", {"nvinfer"});
    }
    add_ort();
    return std::move(found_);
  }

 private:
  void add_runtimes() {
    const size_t before = found_.size();
    for (const std::string& path : evidence_.copies.named("msvcp140.dll")) {
      const Binary& binary = disk_.binary(path);
      const bool old = binary.version.known() && binary.version < kRuntimeForConstantMutex;
      found_.push_back({message("Visual C++ runtime, {}", architecture_name(binary.architecture)),
                        to_string(binary.version.first(2)), folder_of(path),
                        binary.wine_builtin ? "Wine's own"
                        : old               ? "too old for ONNX Runtime 1.21 and later"
                                            : ""});
    }
    if (found_.size() == before) found_.push_back({"Visual C++ runtime"});
  }

  void add_driver() {
    const std::vector<std::string> files =
        evidence_.copies.named(evidence_.machine.windows() ? "nvcuda.dll" : "libcuda.so.1");
    if (files.empty()) return found_.push_back({"NVIDIA driver"});
    const Version version = product_version(disk_, files[0]);
    newest_cuda_ = version.known() ? newest_cuda_for(version, evidence_.machine.windows()) : 0;
    found_.push_back({"NVIDIA driver", version.known() ? driver_version_text(version) : "", folder_of(files[0]),
                      newest_cuda_ > 0 ? message("serves CUDA {} and older", newest_cuda_) : ""});
  }

  // Infers which release of CUDA a cuDNN was built for, from the name of the cuBLAS that its libraries mention.
  int cuda_of_cudnn(const std::string& folder) const {
    for (const std::string& file : disk_.match(folder, "*cudnn_*")) {
      if (!matches(identify(base_name(file)).stem, "cudnn_ops_infer|cudnn_graph|cudnn_adv")) continue;
      std::vector<std::string> names = disk_.mentions(file);
      for (const Import& import : disk_.binary(file).imports) names.push_back(import.library);
      for (const std::string& name : names) {
        if (identify(name).component == "cublas" && identify(name).release > 0) return identify(name).release;
      }
    }
    return 0;
  }

  void add_nvidia(const std::string& product, std::initializer_list<const char*> stems) {
    std::set<std::pair<std::string, int>> seen;
    for (const char* stem : stems) {
      for (const std::string& path : evidence_.copies.with_stem(stem)) {
        const Identity identity = identify(base_name(path));
        // NVIDIA's wheels put each part in a folder of its own.
        const size_t wheels = path.find("/nvidia/");
        const std::string folder =
            wheels != path.npos && contains(path, "-packages/") ? path.substr(0, wheels + 7) : folder_of(path);
        const bool numbered = identity.number >= 0 || evidence_.machine.windows();
        if (!numbered || !seen.emplace(disk_.look(folder).physical, identity.release).second) continue;

        std::vector<std::string> remarks;
        const int cuda = identity.role() == Role::Cuda    ? identity.release
                         : identity.role() == Role::Cudnn ? cuda_of_cudnn(folder_of(path))
                                                          : 0;
        if (identity.role() == Role::Cudnn && cuda > 0) remarks.push_back(message("for CUDA {}", cuda));
        if (newest_cuda_ > 0 && cuda > newest_cuda_) remarks.emplace_back("too new for the driver");
        if (needs_.contains(identity.role())) {
          const bool fits =
              needs_[identity.role()].second == identity.release && (cuda == 0 || cuda == needs_[Role::Cuda].second);
          remarks.emplace_back(fits ? "fits this ONNX Runtime" : "does not fit this ONNX Runtime");
        }
        found_.push_back({product, to_string(product_version(disk_, path)), folder, join(remarks, "; ")});
      }
    }
    if (seen.empty()) found_.push_back({product});
  }

  void add_ort() {
    const size_t before = found_.size();
    std::vector<std::string> needs;
    for (const auto& [role, need] : needs_) {
      if (need.first != nullptr) needs.push_back(release_name(*need.first, need.second));
    }
    if (const auto& python = evidence_.application.python) {
      for (const Distribution& distribution : python->ort_distributions(disk_)) {
        found_.push_back({distribution.spelled_name(), distribution.version, python->packages,
                          distribution.is_stand_in()                            ? "Loadstone, in its place"
                          : distribution.name == "onnxruntime" || needs.empty() ? ""
                                                                                : "built for " + join_words(needs)});
      }
    }
    for (const std::string& path : disk_.match(evidence_.machine.windows_folder, "System32/onnxruntime.dll")) {
      found_.push_back({"onnxruntime.dll", to_string(disk_.binary(path).version.first(2)), folder_of(path),
                        "Windows' own, which a program gets when it cannot load its own"});
    }
    if (found_.size() == before) found_.push_back({"ONNX Runtime"});
  }

  const Evidence& evidence_;
  const Disk& disk_;
  std::map<Role, std::pair<const Product*, int>> needs_;
  int newest_cuda_ = 0;
  std::vector<Installation> found_;
};

}  // namespace

std::vector<Installation> survey_machine(const Evidence& evidence) { return Survey(evidence).take(); }

}  // namespace loadstone::doctor
