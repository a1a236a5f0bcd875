#pragma once

#include <set>

#include "loadstone/binding.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {

// OrtIoBinding: a Binding with ONNX Runtime's habits.
class BindingHandle {
 public:
  explicit BindingHandle(Session session) : binding_(std::move(session)) {}

  Binding& binding() { return binding_; }
  const Binding& binding() const { return binding_; }

  // If a GPU was asked for, ORT uploads an input from the host at this call, and programs then reuse its memory. So
  // such an input is copied.
  void bind_input(const std::string& name, const ValueHandle& input);
  // Only a tensor is filled. For any other value, the run makes a new one.
  void bind_output(const std::string& name, const ValueHandle& output);
  // The run makes the value.
  void bind_output_to(const std::string& name, bool is_device);

  std::vector<std::unique_ptr<ValueHandle>> outputs() const;
  // Throws unless an output is bound.
  void run(const RunOptions& options, const std::vector<NamedValue>& more_inputs);

 private:
  void note_output(const std::string& name, bool is_device);

  Binding binding_;
  std::set<std::string> device_outputs_;  // As the client sees them.
};

}  // namespace loadstone::ort_api
