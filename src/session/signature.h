#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "loadstone/device.h"
#include "loadstone/value.h"

namespace loadstone {

// In both, `role` is "input" or "output".
void require_memory(const Tensor& tensor, std::string_view role);
[[noreturn]] void fail_unknown_name(std::string_view role, const std::string& name,
                                    const std::vector<ValueInfo>& known);

// Whether operators may use a host tensor's elements where they lie.
bool is_aligned(const Tensor& tensor);

// A model's inputs and outputs, and the checks on what a caller gives for them.
class Signature {
 public:
  Signature() = default;
  // The last `hidden_inputs` always have their defaults, and callers do not see them.
  Signature(const Graph& graph, size_t hidden_inputs);

  // Adds what the optimizer has found to what the model declares, since programs allocate outputs by it.
  void complete_outputs(const Graph& graph);

  const std::vector<ValueInfo>& required_inputs() const { return required_; }
  const std::vector<ValueInfo>& overridable_inputs() const { return overridable_; }
  const std::vector<ValueInfo>& outputs() const { return outputs_; }

  // Adds one of the session's devices. Says, by their numbers, which of the graph's inputs need not come to the host if
  // they are given there.
  void accept_on_device(const Device* device, FunctionRef<bool(size_t)> may_be_there);

  // One value for each input of the graph, in its order. Their tensors are on the host unless accepted elsewhere. Those
  // that the caller gave there have no owner, so that no result can keep them.
  std::vector<Value> arrange_inputs(const std::vector<NamedValue>& given, Stream* stream) const;

  // Throws if the session has devices of that type, and this is none of them. It reads those of other types through the
  // host, since its provider may stand in for theirs. `what` is like: input "x".
  void require_own_device(const Device* device, FunctionRef<std::string()> what) const;

  const std::string& input_name(size_t index) const { return all_inputs_[index].name; }

  // The first device on which the input is accepted, or null.
  const Device* device_of_input(const std::string& name) const;

  size_t output_index(const std::string& name) const;

 private:
  // ONNX Runtime does not check the shape of a declared scalar, and programs often give one as [1]. This is what such
  // an input may be without misleading the optimizer.
  enum class ScalarShapes { None, OneElementAsScalar, OneElement, AnyShape };

  static ScalarShapes scalar_shapes_of(const Port& input, const Graph& graph);

  std::vector<ValueInfo> all_inputs_;
  std::vector<Value> defaults_;
  std::vector<const Device*> devices_;
  std::vector<std::vector<const Device*>> accepted_devices_;  // For each input.
  std::vector<bool> may_be_absent_;                           // It is optional, or nothing reads it.
  std::vector<ScalarShapes> scalar_shapes_;
  std::vector<ValueInfo> required_;
  std::vector<ValueInfo> overridable_;
  std::vector<ValueInfo> outputs_;
  std::unordered_map<std::string, size_t> input_indices_;
  std::unordered_map<std::string, size_t> output_indices_;
};

}  // namespace loadstone
