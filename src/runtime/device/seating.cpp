#include "runtime/device/seating.h"

#include <limits>

#include "runtime/planning.h"

namespace loadstone {
namespace {

using Site = NodePlacement::Site;

class Usher {
 public:
  Usher(const Graph& graph, const Registry& registry) : graph_(graph), registry_(registry) {}

  Seating seat(const Provider& provider, LightGroups light_groups) {
    const std::unordered_set<const Node*> free_of_data = find_nodes_free_of_data(graph_, registry_);
    for (const Node& node : graph_.nodes) {
      Seat& seat = seats_[&node];
      if (registry_.at(node).is_custom) {
        seat.claim.refusal = "it is a custom operator";
      } else if (free_of_data.contains(&node)) {
        seat.site = Site::ShapeArithmetic;
      } else if (seat.claim = provider.claim(node); seat.claim.refusal.empty()) {
        seat.site = Site::Device;
      }
    }
    if (light_groups != LightGroups::ToDevice) give_back_light_groups(light_groups == LightGroups::ToCpu);
    for (const Node& node : graph_.nodes) take_earliest_turn(node);
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) delay_shape_arithmetic(*node);
    return std::move(seats_);
  }

 private:
  struct Group {
    std::vector<const Node*> nodes;
    bool is_beside_cpu = false;
  };

  bool reads_on_device(const Node& reader, const Variable* value) {
    const Seat& seat = seats_[&reader];
    for (size_t i = 0; i < std::min(reader.inputs.size(), Claim::kMostHostInputs); ++i) {
      if (reader.inputs[i] == value && seat.claim.needs_on_host(i)) return false;
    }
    return seat.is_on_device();
  }

  Group group_around(const Node& first, std::unordered_set<const Node*>& seen) {
    Group group = {{&first}};
    const auto follow = [&](const Node& maker, const Variable* value, const Node& reader, const Node& other) {
      if (seats_[&other].site == Site::ShapeArithmetic) return;
      if (!seats_[&maker].is_on_device() || !reads_on_device(reader, value)) {
        group.is_beside_cpu = true;
      } else if (seen.insert(&other).second) {
        group.nodes.push_back(&other);
      }
    };
    for (size_t next = 0; next < group.nodes.size(); ++next) {
      const Node& node = *group.nodes[next];
      for (const Variable* input : node.reads()) {
        if (input->producer != nullptr) follow(*input->producer, input, node, *input->producer);
      }
      for (const Variable* output : node.outputs) {
        if (output == nullptr) continue;
        for (const Node* reader : output->readers) follow(node, output, *reader, *reader);
      }
    }
    return group;
  }

  void give_back_light_groups(bool even_alone) {
    std::unordered_set<const Node*> seen;
    for (const Node& node : graph_.nodes) {
      if (!seats_[&node].is_on_device() || !seen.insert(&node).second) continue;
      const Group group = group_around(node, seen);
      const auto is_heavy = [&](const Node* member) { return seats_[member].claim.is_heavy; };
      if (std::ranges::any_of(group.nodes, is_heavy) || !(group.is_beside_cpu || even_alone)) continue;
      for (const Node* member : group.nodes) {
        seats_[member] = {Site::Cpu, {"it would not repay the copies to the device and back"}};
        given_back_.insert(member);
      }
    }
  }

  void take_earliest_turn(const Node& node) {
    Seat& seat = seats_[&node];
    const OperatorDefinition& definition = registry_.at(node);
    for (const Variable* read : node.reads()) {
      if (read->producer == nullptr) continue;
      const Seat& maker = seats_[read->producer];
      const bool waits = maker.is_on_device() && !definition.is_shape_query && !reads_on_device(node, read);
      seat.turn = std::max(seat.turn, maker.turn + (waits ? 1 : 0));
    }
    const bool may_join_part =
        definition.create && !definition.is_random && !definition.is_custom && !given_back_.contains(&node);
    if (seat.is_in_part() ? !may_join_part : seat.is_on_device()) ++seat.turn;
  }

  // In the part that reads it, its result is kept with the plan.
  void delay_shape_arithmetic(const Node& node) {
    Seat& seat = seats_[&node];
    if (seat.site != Site::ShapeArithmetic || seat.is_in_part()) return;
    int first_use = std::numeric_limits<int>::max() - 1;
    for (const Variable* output : node.outputs) {
      if (output == nullptr) continue;
      if (output->output_uses > 0) return;
      for (const Node* reader : output->readers) first_use = std::min(first_use, seats_[reader].turn);
    }
    if (first_use % 2 == 1) seat.turn = first_use;
  }

  const Graph& graph_;
  const Registry& registry_;
  Seating seats_;
  std::unordered_set<const Node*> given_back_;
};

}  // namespace

Seating seat_nodes(const Graph& graph, const Registry& registry, const Provider& provider, LightGroups light_groups) {
  return Usher(graph, registry).seat(provider, light_groups);
}

}  // namespace loadstone
