#include "runtime/cpu/program.h"

#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace loadstone::cpu {
namespace {

// The nodes that run while planning: those that depend only on shapes and constants, and that a shape depends on.
std::unordered_set<const Node*> find_shape_arithmetic(const Graph& graph, const Registry& registry) {
  const std::unordered_set<const Node*> free_of_data = find_nodes_free_of_data(graph, registry);
  std::unordered_set<const Node*> needed;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const OperatorDefinition& definition = registry.at(*node);
    const bool needs_all = needed.contains(&*node) && !definition.is_shape_query;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Node* producer = node->inputs[i] != nullptr ? node->inputs[i]->producer : nullptr;
      const bool decides_plan = definition.plans_with_elements_of(i) && i != definition.length_input;
      if ((needs_all || decides_plan) && free_of_data.contains(producer)) needed.insert(producer);
    }
  }
  return needed;
}

class ProgramBuilder {
 public:
  ProgramBuilder(Graph& graph, const Registry& registry, const Threads& threads)
      : graph_(graph), registry_(registry), threads_(threads) {}

  std::unique_ptr<Program> build() {
    for (const Port& input : graph_.inputs) program_->inputs.push_back(slot_of(input.variable));
    for (const Variable* capture : graph_.captures) program_->inputs.push_back(slot_of(capture));

    program_->caches = find_caches(graph_, registry_);
    const std::unordered_set<const Node*> shape_arithmetic = find_shape_arithmetic(graph_, registry_);
    while (!graph_.nodes.empty()) {
      Node& node = graph_.nodes.front();
      threads_.throw_if_cancelled();
      const OperatorDefinition& definition = registry_.at(node);
      try {
        if (definition.create) {
          add_step(node, definition, shape_arithmetic.contains(&node));
        } else {
          add_dynamic_stage(node, definition);
        }
      } catch (const Error& error) {
        throw error.within(to_string(node));
      }
      graph_.remove(node);
    }
    close_planned_stage();

    for (const Port& output : graph_.outputs) program_->outputs.push_back(slot_of(output.variable));
    for (const int slot : program_->outputs) last_stage_[slot] = kAbsent;
    for (int slot = 0; slot < std::ssize(last_stage_); ++slot) {
      if (last_stage_[slot] != kAbsent && program_->initial_slots[slot].is_none())
        program_->stages[last_stage_[slot]].dead_slots.push_back(slot);
    }
    return std::move(program_);
  }

 private:
  NodeLabel next_label(const Node& node) {
    NodeLabel label = label_of(node);
    label.index = node_count_++;
    return label;
  }

  int slot_of(const Variable* variable) {
    const auto [found, is_new] = slots_.try_emplace(variable, static_cast<int>(slots_.size()));
    if (is_new) {
      program_->initial_slots.push_back(variable->constant ? Value(variable->constant->tensor()) : Value());
      last_stage_.push_back(kAbsent);
    }
    return found->second;
  }

  // For a use by the stage that is being built.
  int use_slot(const Variable* variable) {
    if (variable == nullptr) return kAbsent;
    const int slot = slot_of(variable);
    last_stage_[slot] = static_cast<int>(program_->stages.size());
    return slot;
  }

  void add_dynamic_stage(const Node& node, const OperatorDefinition& definition) {
    close_planned_stage();
    DynamicStage stage = {next_label(node), definition.create_dynamic(node)};
    // A partition's errors name its own nodes.
    if (definition.is_partition) stage.label.description.clear();
    for (const Variable* input : node.inputs) stage.inputs.push_back(use_slot(input));
    for (const Variable* output : node.outputs) stage.outputs.push_back(use_slot(output));
    auto capture = node.captures.begin();
    for (const Subgraph& subgraph : node.subgraphs) {
      DynamicStage::Callee& callee = stage.callees.emplace_back();
      while (callee.captures.size() < subgraph.graph->captures.size()) callee.captures.push_back(use_slot(*capture++));
      callee.program = compile_program(*subgraph.graph, registry_, threads_);
    }
    program_->stages.emplace_back().work = std::move(stage);
  }

  void add_step(const Node& node, const OperatorDefinition& definition, bool runs_while_planning) {
    // A length is never worked out while planning. So what it comes from, such as a mask that grows with each token,
    // is left in an earlier stage, and this one keeps its plan.
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (definition.plans_with_elements_of(i) && made_by_running_.contains(node.inputs[i])) close_planned_stage();
    }

    Step step = {next_label(node), &definition, definition.create(node), {}, {}, runs_while_planning};
    Packing packing(node, threads_);
    step.op->pack(packing);
    const auto number = static_cast<int>(stage_.steps.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int local = step.inputs.emplace_back(input_local(node.inputs[i], packing.is_taken(static_cast<int>(i))));
      if (local == kAbsent || definition.is_shape_query) continue;
      stage_.locals[local].last_step = number;
      if (!definition.accepts_strides_in(i)) stage_.locals[local].readers_accept_strides = false;
      if (definition.asks_to_embed) stage_.locals[local].may_be_embedded = true;
      if (imports_.contains(local) && (runs_while_planning || definition.plans_with_elements_of(i))) {
        const bool is_length = i == definition.length_input && !runs_while_planning;
        (is_length ? stage_.imports[imports_[local]].is_length : stage_.imports[imports_[local]].elements_matter) =
            true;
        if (is_length) step.length_import = static_cast<int>(imports_[local]);
      }
    }
    for (const Variable* output : node.outputs) {
      step.outputs.push_back(
          output != nullptr ? add_local({.last_step = number, .maker_accepts_strides = definition.has_strided_outputs})
                            : kAbsent);
      if (output == nullptr) continue;
      locals_[output] = step.outputs.back();
      made_.push_back(output);
      if (!runs_while_planning) made_by_running_.insert(output);
    }
    stage_.steps.push_back(std::move(step));
  }

  int add_local(Local local) {
    stage_.locals.push_back(std::move(local));
    return static_cast<int>(stage_.locals.size()) - 1;
  }

  int input_local(const Variable* input, bool is_packed) {
    if (input == nullptr) return kAbsent;
    if (is_packed) return add_local({.constant = Tensor(input->type(), input->constant->shape(), {})});
    if (const auto found = locals_.find(input); found != locals_.end()) return found->second;
    const int local = locals_[input] = add_local({.constant = input->constant ? input->constant->tensor() : Tensor()});
    if (!input->constant) {
      imports_[local] = stage_.imports.size();
      stage_.imports.push_back({use_slot(input), local, static_cast<int>(stage_.steps.size())});
    }
    return local;
  }

  // The stage's nodes have left the graph, so a value that is still in use is needed after it.
  void close_planned_stage() {
    if (stage_.steps.empty()) return;
    for (const Variable* variable : made_) {
      if (!variable->is_used()) continue;
      Local& local = stage_.locals[stage_.exports.emplace_back(locals_[variable])];
      local.export_slot = use_slot(variable);
      local.readers_accept_strides = false;
    }
    program_->stages.push_back({std::exchange(stage_, {}), {}});
    made_.clear();
    // A table that is only cleared keeps its buckets, and each later stage would pay for the largest.
    std::ignore = std::exchange(locals_, {});
    std::ignore = std::exchange(imports_, {});
    std::ignore = std::exchange(made_by_running_, {});
  }

  Graph& graph_;
  const Registry& registry_;
  const Threads& threads_;
  int64_t node_count_ = 0;
  std::unique_ptr<Program> program_ = std::make_unique<Program>();
  std::unordered_map<const Variable*, int> slots_;
  std::vector<int> last_stage_;  // For each slot.

  // The planned stage that is being built.
  PlannedStage stage_;
  std::unordered_map<const Variable*, int> locals_;
  std::unordered_map<int, size_t> imports_;  // By local.
  std::vector<const Variable*> made_;
  std::unordered_set<const Variable*> made_by_running_;
};

}  // namespace

std::unique_ptr<Program> compile_program(Graph& graph, const Registry& registry, const Threads& threads) {
  return ProgramBuilder(graph, registry, threads).build();
}

}  // namespace loadstone::cpu
