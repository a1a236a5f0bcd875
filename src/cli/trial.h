// One engine's runs of a model for `compare`, in a child process of their own. Orders and results pass through files.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "loadstone/tensor_file.h"

namespace loadstone::cli {

struct Trial {
  std::string failure;  // If this is not empty, the rest is.
  std::string version;
  double load_ms = 0;
  double first_run_ms = 0;
  double median_ms = 0;
  int64_t peak_bytes = 0;
  // By output. A sequence or a map has the tensors in it.
  std::map<std::string, std::vector<Tensor>> outputs;
};

// Holds a temporary folder with the inputs, which only this user can read.
class Trials {
 public:
  explicit Trials(const std::vector<NamedTensor>& inputs);
  ~Trials();
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;

  const std::filesystem::path& folder() const { return folder_; }

  // On ONNX Runtime's library, or with none on Loadstone.
  Trial run(const Arguments& arguments, const std::string& library) const;

 private:
  std::filesystem::path folder_;
};

// The child's side.
inline constexpr std::string_view kTrialCommand = "--compare-trial";
int perform_trial(const std::string& folder, const std::string& model, const std::string& library);

}  // namespace loadstone::cli
