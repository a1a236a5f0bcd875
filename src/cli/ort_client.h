// A session of ONNX Runtime itself, through the C ABI of a library that the user names. It is only for a process that
// ends with it: what it loads and makes is never released.
#pragma once

#include <string>
#include <vector>

#include "loadstone/tensor_file.h"

namespace loadstone::cli {

// Each member throws a UsageError with ONNX Runtime's own message.
class OrtClient {
 public:
  explicit OrtClient(const std::string& library);

  const std::string& version() const { return version_; }

  // On its CPU provider, with its defaults. 0 threads are its default too.
  void open(const std::string& model, int threads);
  // The names must outlive the runs.
  void set_inputs(const std::vector<NamedTensor>& inputs);
  void run();
  // Those of the last run. A sequence or a map gives the tensors in it, each under the output's name.
  std::vector<NamedTensor> outputs() const;

 private:
  // ORT's numbers of its functions.
  enum class Function;

  template <class Result, class... Args>
  Result call_plain(Function function, Args... arguments) const;
  template <class... Args>
  void call(Function function, Args... arguments) const;
  template <class Result, class... Args>
  Result get(Function function, Args... arguments) const;

  Tensor read_tensor(void* value) const;
  void add_tensors(void* value, const std::string& name, std::vector<NamedTensor>& tensors) const;

  void (*const* functions_)() = nullptr;
  std::string version_;
  void* allocator_ = nullptr;
  void* session_ = nullptr;
  std::vector<const char*> input_names_;
  std::vector<void*> inputs_;
  std::vector<const char*> output_names_;
  std::vector<void*> outputs_;
};

}  // namespace loadstone::cli
