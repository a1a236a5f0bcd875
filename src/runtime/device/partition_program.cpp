#include "runtime/device/partition_program.h"

#include <unordered_map>

#include "runtime/device/host_nodes.h"
#include "runtime/device/storage_types.h"

namespace loadstone {
namespace {

class PartitionBuilder {
 public:
  PartitionBuilder(Graph& graph, const Registry& registry, const Provider& provider)
      : graph_(graph), registry_(registry), host_arithmetic_(find_host_arithmetic(graph, registry)) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) trace_needs(*node, provider);
    storage_types_ = choose_storage_types(graph, registry, claims_);
    program_.caches = find_caches(graph, registry);
  }

  PartitionProgram build(const Threads& threads, FunctionRef<void(size_t, const Node&, const Operator&)> load) {
    for (const Port& input : graph_.inputs) {
      program_.inputs.push_back({value_of(input.variable), input.variable->type(), on_host_.contains(input.variable),
                                 planned_with_.contains(input.variable), lengths_.contains(input.variable)});
    }
    while (!graph_.nodes.empty()) {
      Node& node = graph_.nodes.front();
      threads.throw_if_cancelled();
      try {
        const PartitionStep& step = add_step(node, threads);
        if (step.phase == PartitionStep::Phase::Device) load(program_.steps.size() - 1, node, *step.op);
      } catch (const Error& error) {
        throw error.within(to_string(node));
      }
      graph_.remove(node);
    }
    for (const Port& output : graph_.outputs) program_.outputs.push_back(input_value(output.variable, true));
    return std::move(program_);
  }

 private:
  // Passes may have joined or added nodes since they were placed, so their readers decide anew.
  void trace_needs(const Node& node, const Provider& provider) {
    const OperatorDefinition& definition = registry_.at(node);
    if (reads_only_shapes(node, definition)) return;
    const auto any_output_in = [&](const std::unordered_set<const Variable*>& values) {
      return std::ranges::any_of(node.outputs, [&](const Variable* output) { return values.contains(output); });
    };
    const bool is_host_arithmetic = host_arithmetic_.contains(&node);
    const Claim claim = is_host_arithmetic ? Claim() : provider.claim(node, registry_);
    const bool is_on_device = !is_host_arithmetic && claim.refusal.empty() && !any_output_in(on_host_);
    if (is_on_device) claims_[&node] = claim;
    const bool plans_with_all = is_on_device || any_output_in(planned_with_);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == nullptr || (is_on_device && !claim.needs_on_host(i))) continue;
      on_host_.insert(node.inputs[i]);
      const bool is_per_run = is_on_device && Claim::has(claim.per_run_inputs, i);
      if (is_per_run && i == definition.length_input && node.inputs[i]->producer == nullptr) {
        lengths_.insert(node.inputs[i]);
      } else if ((plans_with_all && !is_per_run) || definition.plans_with_elements_of(i)) {
        planned_with_.insert(node.inputs[i]);
      }
    }
  }

  int add_value(Tensor constant, ElementType storage_type = ElementType::Undefined) {
    program_.storage_types.push_back(storage_type);
    program_.constants.push_back(std::move(constant));
    return static_cast<int>(program_.constants.size()) - 1;
  }

  int value_of(const Variable* variable) {
    if (variable == nullptr) return kAbsent;
    if (!values_.contains(variable)) values_[variable] = add_value({}, storage_types_[variable]);
    return values_[variable];
  }

  int input_value(const Variable* input, bool needs_elements) {
    if (input == nullptr || !input->constant) return value_of(input);
    return add_value(needs_elements ? input->constant->tensor() : Tensor(input->type(), input->constant->shape(), {}));
  }

  const PartitionStep& add_step(const Node& node, const Threads& threads) {
    const OperatorDefinition& definition = registry_.at(node);
    PartitionStep step = {label_of(node), &definition, definition.create(node)};
    const auto claim = claims_.find(&node);
    Packing packing(node, threads);
    if (claim == claims_.end()) {
      step.phase = host_arithmetic_.contains(&node) ? PartitionStep::Phase::Planning : PartitionStep::Phase::Host;
      step.op->pack(packing);
    } else {
      step.converts = claim->second.role == Claim::Role::Converts;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool needs_elements =
          claim != claims_.end() ? claim->second.needs_on_host(i) : !packing.is_taken(static_cast<int>(i));
      step.inputs.push_back(input_value(node.inputs[i], needs_elements));
    }
    for (const Variable* output : node.outputs) step.outputs.push_back(value_of(output));
    return program_.steps.emplace_back(std::move(step));
  }

  Graph& graph_;
  const Registry& registry_;
  std::unordered_set<const Node*> host_arithmetic_;
  std::unordered_map<const Node*, Claim> claims_;  // Of the nodes on the device.
  std::unordered_set<const Variable*> on_host_;
  std::unordered_set<const Variable*> planned_with_;
  std::unordered_set<const Variable*> lengths_;
  std::unordered_map<const Variable*, ElementType> storage_types_;
  std::unordered_map<const Variable*, int> values_;
  PartitionProgram program_;
};

}  // namespace

PartitionProgram compile_partition(Graph& partition, const Registry& registry, const Provider& provider,
                                   const Threads& threads,
                                   FunctionRef<void(size_t, const Node&, const Operator&)> load) {
  return PartitionBuilder(partition, registry, provider).build(threads, load);
}

}  // namespace loadstone
