// Built-in operators that a custom operator calls. Each is a session of one node, whose inputs have no declared type.

#include <mutex>

#include "loadstone/session.h"
#include "ort_api/attributes.h"
#include "ort_api/custom/kernels.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// OrtOp.
class StandaloneOperator {
 public:
  StandaloneOperator(const KernelHost& host, NodeDefinition node, int64_t opset, size_t inputs, size_t outputs)
      : options_(host.engine), node_(std::move(node)), opset_(opset) {
    for (size_t i = 0; i < inputs; ++i) node_.inputs.push_back(message("input {}", i));
    for (size_t i = 0; i < outputs; ++i) node_.outputs.push_back(message("output {}", i));
    // So that a wrong name or attribute is an error of creation.
    session_for(node_.inputs);
  }

  // A null input is left out. A null output is dropped, and one that holds a tensor is written in place.
  void invoke(std::span<const ValueHandle* const> inputs, std::span<ValueHandle* const> outputs) {
    if (inputs.size() != node_.inputs.size() || outputs.size() != node_.outputs.size()) {
      fail_argument("{} was created with {} inputs and {} outputs, but is invoked with {} and {}.",
                    printable(node_.op_type), node_.inputs.size(), node_.outputs.size(), inputs.size(), outputs.size());
    }
    std::vector<std::string> present(inputs.size());
    std::vector<NamedValue> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) arguments.push_back({present[i] = node_.inputs[i], inputs[i]->value});
    }
    std::vector<NamedValue> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool has_memory = outputs[i] != nullptr && outputs[i]->value.is_tensor();
      results.push_back({node_.outputs[i], has_memory ? outputs[i]->value : Value()});
    }
    session_for(present).run_into(arguments, results);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr) outputs[i]->value = std::move(results[i].value);
    }
  }

 private:
  const Session& session_for(const std::vector<std::string>& inputs) {
    const std::lock_guard lock(mutex_);
    if (const auto known = sessions_.find(inputs); known != sessions_.end()) return known->second;
    GraphAddition graph = {.opsets = {{node_.domain, opset_}}, .nodes = {node_}};
    graph.nodes[0].inputs = inputs;
    for (const std::string& name : inputs) {
      if (!name.empty()) graph.inputs.push_back({name});
    }
    for (const std::string& name : node_.outputs) graph.outputs.push_back({name});
    SessionOptions options = options_;
    options.overrides.additions = {std::move(graph)};
    return sessions_.emplace(inputs, Session::from_bytes({}, options)).first->second;
  }

  SessionOptions options_;
  NodeDefinition node_;
  int64_t opset_;
  std::mutex mutex_;
  std::map<std::vector<std::string>, Session> sessions_;  // By the inputs that are present.
};

}  // namespace

void add_standalone_operator_functions(Table& table) {
  // The types of the inputs of each call choose the kernel, so the type constraints are not read.
  table.add<Slot::CreateOp>([](const KernelInfo& info, std::string_view op_type, std::string_view domain, int opset,
                               const char**, const int32_t*, int, const AttributeHandle* const* attributes,
                               int attribute_count, int inputs, int outputs) {
    NodeDefinition node = {std::string(op_type), std::string(domain), info.node.name};
    node.attributes = attributes_by_name(attributes, count_of(attribute_count, "attributes"));
    return std::make_unique<StandaloneOperator>(*info.host, std::move(node), opset, count_of(inputs, "inputs"),
                                                count_of(outputs, "outputs"));
  });
  table.add<Slot::InvokeOp>([](const KernelContext&, StandaloneOperator& op, const ValueHandle* const* inputs,
                               int input_count, ValueHandle* const* outputs, int output_count) {
    op.invoke(array_of(inputs, count_of(input_count, "inputs"), "inputs"),
              array_of(outputs, count_of(output_count, "outputs"), "outputs"));
  });
  table.release<Slot::ReleaseOp, StandaloneOperator>();
}

}  // namespace loadstone::ort_api
