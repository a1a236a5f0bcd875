#include "runtime/device/partition.h"

#include <set>
#include <unordered_set>

#include "runtime/node_label.h"

namespace loadstone {
namespace {

// Where a part leaves a result. The caller decides for one that only leaves the graph.
enum class Delivery { Host, Device, AsCallerWishes };

struct CompiledPart {
  std::shared_ptr<const Provider> provider;
  std::unique_ptr<const Executable> executable;
  std::vector<Delivery> deliveries;
};

class PartOperator final : public DynamicOperator {
 public:
  explicit PartOperator(std::shared_ptr<const CompiledPart> part) : part_(std::move(part)) {}

  void run(DynamicContext& context) const override {
    const Device* device = part_->provider->device();
    std::vector<Value> inputs;
    for (int i = 0; i < context.input_count(); ++i) inputs.push_back(context.input(i));
    std::vector<Value> outputs(part_->deliveries.size());
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const Delivery delivery = part_->deliveries[i];
      if (delivery == Delivery::Device ||
          (delivery == Delivery::AsCallerWishes && device_of(context.offered_output(i)) == device))
        outputs[i] = wish_for(device);
    }
    part_->executable->run(inputs, outputs, {context.threads()});
    for (int i = 0; i < std::ssize(outputs); ++i) context.set_output(i, std::move(outputs[i]));
  }

 private:
  std::shared_ptr<const CompiledPart> part_;
};

// Moves one turn's nodes into a graph of their own.
class PartExtraction {
 public:
  PartExtraction(Graph& graph, const Seating& seats) : graph_(graph), seats_(seats) {}

  Graph part;
  Node joint = {.domain = std::string(kFusedDomain), .opset = 1};
  std::vector<Delivery> deliveries;

  void extract(const std::vector<Node*>& nodes) {
    joint.name = nodes[0]->name;
    std::vector<Variable*> made;
    for (Node* node : nodes) {
      const bool is_on_device = seats_.at(node).is_on_device();
      // A weight leaves the graph with its last reader.
      for (Variable* input : node->inputs) admit(input);
      Node moved = graph_.remove(*node);
      for (Variable*& input : moved.inputs) input = inner_[input];
      for (Variable*& output : moved.outputs) {
        if (output == nullptr) continue;
        if (is_on_device) made_on_device_.insert(output);
        made.push_back(output);
        output = copy_variable(output);
      }
      part.insert(std::move(moved));
    }
    for (Variable* outer : made) export_if_used(outer);
  }

 private:
  Variable* copy_variable(const Variable* outer) {
    Variable* variable = inner_[outer] = part.add_variable(outer->name);
    variable->hint = outer->hint;
    variable->constant = outer->constant;
    return variable;
  }

  void admit(Variable* outer) {
    if (inner_.contains(outer) || copy_variable(outer)->constant) return;
    part.inputs.push_back({{outer->name, {}}, inner_[outer], nullptr});
    joint.inputs.push_back(outer);
  }

  void export_as(const Variable* outer, Variable* result, Delivery delivery) {
    part.add_output({outer->name, {}}, inner_[outer]);
    joint.outputs.push_back(result);
    deliveries.push_back(delivery);
  }

  // Later parts read a twin, which never leaves the device.
  void export_if_used(Variable* outer) {
    Variable* twin = nullptr;
    for (Node* reader : made_on_device_.contains(outer) ? outer->readers : std::vector<Node*>()) {
      const Seat& seat = seats_.at(reader);
      for (size_t i = 0; seat.is_on_device() && i < reader->inputs.size(); ++i) {
        if (reader->inputs[i] != outer || seat.claim.needs_on_host(i)) continue;
        if (twin == nullptr) (twin = graph_.add_variable(outer->name))->hint = outer->hint;
        graph_.set_input(*reader, i, twin);
      }
    }
    if (twin != nullptr) export_as(outer, twin, Delivery::Device);
    if (outer->is_used()) export_as(outer, outer, outer->readers.empty() ? Delivery::AsCallerWishes : Delivery::Host);
  }

  Graph& graph_;
  const Seating& seats_;
  std::unordered_map<const Variable*, Variable*> inner_ = {{nullptr, nullptr}};
  std::unordered_set<const Variable*> made_on_device_;
};

// A subgraph takes its values from the host and leaves them there, perhaps in a loop.
LightGroups for_subgraphs(LightGroups light_groups) {
  return light_groups == LightGroups::ToDevice ? light_groups : LightGroups::ToCpu;
}

void report_seats(const Graph& graph, const Seating& seats, Placement& placement) {
  std::set<int> parts;
  for (const Node& node : graph.nodes) {
    const Seat& seat = seats.at(&node);
    if (seat.is_in_part()) parts.insert(seat.turn);
    placement.nodes.push_back(
        {label_of(node).name, qualified_name(node.domain, node.op_type), seat.site, seat.claim.refusal});
  }
  placement.parts += std::ssize(parts);
}

void place_graph(const Graph& graph, const Registry& registry, const Provider& provider, LightGroups light_groups,
                 Placement& placement) {
  report_seats(graph, seat_nodes(graph, registry, provider, light_groups), placement);
  for (const Node& node : graph.nodes) {
    for (const Subgraph& subgraph : node.subgraphs)
      place_graph(*subgraph.graph, registry, provider, for_subgraphs(light_groups), placement);
  }
}

void assign_graph(Graph& graph, Registry& registry, const std::shared_ptr<const Provider>& provider,
                  LightGroups light_groups, Placement& placement) {
  const Seating seats = seat_nodes(graph, registry, *provider, light_groups);
  int64_t number = placement.parts;
  report_seats(graph, seats, placement);
  graph.nodes.sort([&](const Node& a, const Node& b) { return seats.at(&a).turn < seats.at(&b).turn; });
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    const Seat& first = seats.at(&*next);
    std::vector<Node*> nodes;
    while (next != graph.nodes.end() && seats.at(&*next).turn == first.turn) nodes.push_back(&*next++);
    if (!first.is_in_part()) continue;

    PartExtraction extraction(graph, seats);
    extraction.extract(nodes);
    Node& joint = extraction.joint;
    joint.op_type = message("{}#{}", provider->name(), ++number);
    const auto compiled = std::make_shared<const CompiledPart>(
        CompiledPart{provider, provider->compile(extraction.part), std::move(extraction.deliveries)});
    registry.add<PartOperator>(qualified_name(kFusedDomain, joint.op_type), compiled).is_device_part = true;
    graph.insert(std::move(joint), next != graph.nodes.end() ? &*next : nullptr);
  }
  for (const Node& node : graph.nodes) {
    for (const Subgraph& subgraph : node.subgraphs)
      assign_graph(*subgraph.graph, registry, provider, for_subgraphs(light_groups), placement);
  }
}

}  // namespace

Placement place_nodes(const Graph& graph, const Registry& registry, const Provider& provider,
                      LightGroups light_groups) {
  Placement placement = {std::string(provider.device()->name())};
  place_graph(graph, registry, provider, light_groups, placement);
  return placement;
}

Placement assign_to_provider(Graph& graph, Registry& registry, const std::shared_ptr<const Provider>& provider,
                             LightGroups light_groups) {
  Placement placement = {std::string(provider->device()->name())};
  assign_graph(graph, registry, provider, light_groups, placement);
  return placement;
}

bool may_be_on_device(const Variable& input, const Registry& registry) {
  return input.output_uses == 0 && std::ranges::all_of(input.readers, [&](const Node* reader) {
           return registry.at(*reader).is_device_part || registry.at(*reader).is_shape_query;
         });
}

}  // namespace loadstone
