#include "runtime/device/partitioner.h"

#include <limits>
#include <ranges>

#include "runtime/device/host_nodes.h"

namespace loadstone {
namespace {

void add_refusal(Assignment& assignment, const std::string& reason) {
  std::string& all = assignment.claim.refusal;
  all += (all.empty() ? "" : "; ") + reason;
}

}  // namespace

// Connected nodes of one provider.
struct Partitioning::Group {
  std::vector<const Node*> nodes;
  bool has_neighbour = false;  // It exchanges values with the CPU or another provider.
};

Partitioning::Partitioning(const Graph& graph, const Registry& registry, std::span<const Candidate> candidates,
                           Provider::GraphForm form, bool is_subgraph, Ask ask)
    : registry_(registry), form_(form), round_(static_cast<int>(candidates.size()) + 1) {
  std::unordered_set<const Node*> host_arithmetic;
  if (form == Provider::GraphForm::Fused) host_arithmetic = find_host_arithmetic(graph, registry);
  std::vector<const Node*> offered;
  for (const Node& node : graph.nodes) {
    Assignment& assignment = assignments_[&node] = {.is_shape_arithmetic = host_arithmetic.contains(&node)};
    const OperatorDefinition* definition = registry.find(node);
    if (definition != nullptr && definition->is_custom) {
      assignment.claim.refusal = "it is a custom operator";
    } else if (!assignment.is_shape_arithmetic && (definition == nullptr || !definition->is_partition)) {
      offered.push_back(&node);
    }
  }
  for (int provider = 0; provider < std::ssize(candidates); ++provider) {
    for (const Node* node : offered) {
      Assignment& assignment = assignments_[node];
      const std::optional<Claim> claim =
          assignment.provider == Assignment::kCpu ? ask(static_cast<size_t>(provider), *node) : std::nullopt;
      if (claim && claim->refusal.empty()) assignment = {provider, false, *claim};
      if (claim && !claim->refusal.empty()) add_refusal(assignment, claim->refusal);
    }
    if (candidates[provider].place_all) continue;
    give_back_round_trips(graph, provider);
    // A subgraph takes its values from the host and leaves them there, perhaps in a loop.
    give_back_light_groups(graph, provider, is_subgraph);
  }
  for (const Node& node : graph.nodes) choose_earliest_partition(node);
  for (const Node& node : graph.nodes | std::views::reverse) delay_shape_arithmetic(node);
}

// Nothing is assumed about a node as written.
const OperatorDefinition& Partitioning::definition_of(const Node& node) const {
  static const auto* const kUnknown = new OperatorDefinition;
  return form_ == Provider::GraphForm::Fused ? registry_.at(node) : *kUnknown;
}

bool Partitioning::reads_on_device(const Node& reader, const Variable* value) const {
  const Assignment& assignment = of(reader);
  for (size_t i = 0; i < std::min<size_t>(reader.inputs.size(), 32); ++i) {
    if (reader.inputs[i] == value && assignment.claim.needs_on_host(i)) return false;
  }
  return assignment.provider != Assignment::kCpu;
}

bool Partitioning::is_read_in_each_run(const Node& reader, const Variable* value) const {
  for (size_t i = 0; i < std::min<size_t>(reader.inputs.size(), 32); ++i) {
    if (reader.inputs[i] == value && Claim::has(of(reader).claim.per_run_inputs, i)) return true;
  }
  return false;
}

Partitioning::Group Partitioning::group_around(const Node& first, std::unordered_set<const Node*>& seen) const {
  Group group = {{&first}};
  const auto follow = [&](const Variable* value, const Node& reader, const Node& other) {
    if (of(other).is_shape_arithmetic) return;
    if (of(other).provider != of(first).provider || !reads_on_device(reader, value)) {
      group.has_neighbour = true;
    } else if (seen.insert(&other).second) {
      group.nodes.push_back(&other);
    }
  };
  for (size_t next = 0; next < group.nodes.size(); ++next) {
    const Node& node = *group.nodes[next];
    for (const Variable* input : node.reads()) {
      if (input->producer != nullptr) follow(input, node, *input->producer);
    }
    for (const Variable* output : node.outputs) {
      if (output == nullptr) continue;
      for (const Node* reader : output->readers) follow(output, *reader, *reader);
    }
  }
  return group;
}

// Light nodes that would take values from the host only to bring their results back would cost a partition.
void Partitioning::give_back_round_trips(const Graph& graph, int provider) {
  std::unordered_set<const Node*> near_host;
  const auto is_from_host = [&](const Variable* read) {
    return read->producer == nullptr || of(*read->producer).provider != provider || near_host.contains(read->producer);
  };
  for (const Node& node : graph.nodes) {
    if (of(node).provider == provider && !of(node).claim.is_heavy && std::ranges::all_of(node.reads(), is_from_host))
      near_host.insert(&node);
  }
  const auto goes_to_host = [&](const Variable* output) {
    return output != nullptr && std::ranges::any_of(output->readers, [&](const Node* reader) {
             return !reads_on_device(*reader, output) && !reads_only_shapes(*reader, definition_of(*reader));
           });
  };
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (near_host.contains(&node) && std::ranges::any_of(node.outputs, goes_to_host))
      assignments_[&node] = {.claim = {"the CPU has its inputs, and needs its result"}};
  }
}

// A group without a heavy node goes to the later providers, or to the CPU.
void Partitioning::give_back_light_groups(const Graph& graph, int provider, bool even_alone) {
  std::unordered_set<const Node*> seen;
  for (const Node& node : graph.nodes) {
    if (of(node).provider != provider || !seen.insert(&node).second) continue;
    const Group group = group_around(node, seen);
    const auto is_heavy = [&](const Node* member) { return of(*member).claim.is_heavy; };
    if (std::ranges::any_of(group.nodes, is_heavy) || !(group.has_neighbour || even_alone)) continue;
    for (const Node* member : group.nodes) {
      assignments_[member] = {.claim = {"it would not repay the copies to the device and back"}};
      given_back_.insert(member);
    }
  }
}

// Taking the earliest lets parallel branches share their partitions.
void Partitioning::choose_earliest_partition(const Node& node) {
  Assignment& assignment = assignments_[&node];
  const OperatorDefinition& definition = definition_of(node);
  // A plan must not rest on random numbers, so only the device may read those of a node in its partition.
  const auto is_for_device = [&](const Variable* output) {
    return output == nullptr ||
           std::ranges::all_of(output->readers, [&](const Node* reader) { return reads_on_device(*reader, output); });
  };
  const bool may_join = assignment.provider == Assignment::kCpu && definition.create && !definition.is_custom &&
                        !given_back_.contains(&node) &&
                        (!definition.is_random || std::ranges::all_of(node.outputs, is_for_device));
  const bool needs_elements = !may_join || !reads_only_shapes(node, definition);
  int beside = 0;  // The last partition that it depends on, but may lie in.
  int after = 0;   // The first after those whose results it needs on the host.
  for (const Variable* read : node.reads()) {
    if (read->producer == nullptr) continue;
    const Assignment& maker = of(*read->producer);
    if (maker.provider != Assignment::kCpu && needs_elements && !reads_on_device(node, read)) {
      after = std::max(after, maker.partition + 1);
    } else {
      beside = std::max(beside, maker.partition);
    }
  }
  assignment.partition = std::max(beside, after);
  if (may_join && beside >= after) return;
  while (owner_of(assignment.partition) != assignment.provider) ++assignment.partition;
}

// In the partition that reads it, its result is kept with the plan. One that is read in each run stays outside, since
// the shapes that it comes from would make the plan depend on them.
void Partitioning::delay_shape_arithmetic(const Node& node) {
  Assignment& assignment = assignments_[&node];
  if (!assignment.is_shape_arithmetic || owner_of(assignment.partition) != Assignment::kCpu) return;
  std::optional<int> first_use;
  for (const Variable* output : node.outputs) {
    if (output == nullptr) continue;
    if (output->output_uses > 0) return;
    for (const Node* reader : output->readers) {
      if (is_read_in_each_run(*reader, output)) return;
      first_use = std::min(first_use.value_or(std::numeric_limits<int>::max()), of(*reader).partition);
    }
  }
  if (first_use && owner_of(*first_use) != Assignment::kCpu) assignment.partition = *first_use;
}

}  // namespace loadstone
