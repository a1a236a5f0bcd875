#pragma once

#include <string>
#include <vector>

#include "loadstone/export.h"
#include "loadstone/session.h"

namespace loadstone {

// A session's inputs and outputs, given once for many runs. Only one thread at a time may use it.
class LOADSTONE_API Binding {
 public:
  explicit Binding(Session session) : session_(std::move(session)) {}

  // Each keeps the handle, in place of an earlier one of that name. As in ONNX Runtime, the name of an input is checked
  // at once, and that of an output by the run.
  void bind_input(const std::string& name, Value value);
  // A tensor receives the result of each run. With None, the run makes the value.
  void bind_output(const std::string& name, Value value = {});
  // Each run makes a new value, as for RunOptions::outputs_on_device.
  void bind_output_to_device(const std::string& name);

  // Later runs are this session's, with what is bound now.
  void set_session(Session session) { session_ = std::move(session); }
  const Session& session() const { return session_; }

  void clear_input(const std::string& name);
  void clear_inputs() { inputs_.clear(); }
  void clear_outputs();

  const std::vector<NamedValue>& inputs() const { return inputs_; }
  // In the order of binding, with the results of the last run.
  const std::vector<NamedValue>& outputs() const { return results_; }

  // As in ONNX Runtime, a tensor that one run made also receives the results of later ones, while their shape is its.
  // `more_inputs` are for this run alone.
  void run(const RunOptions& options = {}, const std::vector<NamedValue>& more_inputs = {});

 private:
  Session session_;
  std::vector<NamedValue> inputs_;
  std::vector<NamedValue> targets_;
  std::vector<NamedValue> results_;
  std::vector<std::string> outputs_on_device_;
};

}  // namespace loadstone
