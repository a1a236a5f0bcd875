#include "session/custom_provider_adapter.h"

#include "base/strings.h"
#include "runtime/node_label.h"

namespace loadstone {
namespace {

constexpr std::string_view kGroupNumber = "group";

class CustomPartition final : public Executable {
 public:
  CustomPartition(PartitionKernel kernel, std::string_view provider)
      : kernel_(std::move(kernel)), provider_(provider) {}

  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    Call call(inputs, outputs.size(), state);
    for (const Value& output : outputs) call.stays.push_back(device_of(output) != nullptr);
    try {
      kernel_(call);
    } catch (const Error& error) {
      throw error.within(printable(provider_));
    }
    std::ranges::move(call.results, outputs.begin());
  }

 private:
  class Call final : public PartitionCall {
   public:
    Call(std::span<const Value> inputs, size_t output_count, const RunState& state)
        : results(output_count), inputs_(inputs), state_(state) {}

    const Value& input(int index) const override { return inputs_[checked(index, inputs_.size())]; }
    void set_output(int index, Value value) override { results[checked(index, results.size())] = std::move(value); }
    bool may_stay_on_device(int output) const override { return stays[checked(output, stays.size())]; }
    Stream* stream() const override { return state_.stream; }
    void throw_if_cancelled() const override { state_.threads.throw_if_cancelled(); }
    void for_each(int64_t count, const std::function<void(int64_t)>& task) const override {
      state_.threads.for_each(count, [&](int64_t number, int) { task(number); });
    }

    std::vector<Value> results;
    std::vector<bool> stays;

   private:
    static size_t checked(int index, size_t count) {
      if (index < 0 || std::cmp_greater_equal(index, count)) fail_argument("the partition has no operand {}.", index);
      return static_cast<size_t>(index);
    }

    std::span<const Value> inputs_;
    const RunState& state_;
  };

  PartitionKernel kernel_;
  std::string provider_;
};

}  // namespace

const ProviderClaims& CustomProviderAdapter::collect_claims(const DescribedModel& model) {
  claims_ = custom_->claim(model.description());
  const std::vector<DescribedModel::Origin>& nodes = model.nodes();
  for (NodeGroup& group : claims_.groups) {
    if (group.nodes.empty()) fail(ErrorCode::ProviderFail, "{} claims a group of no nodes.", printable(name_));
    std::ranges::sort(group.nodes);
    for (const size_t id : group.nodes) {
      if (id >= nodes.size() || nodes[id].graph != nodes[group.nodes[0]].graph ||
          !nodes[id].description->provider.empty())
        fail(ErrorCode::ProviderFail, "{} claims node {}, which is not a free node of its group's graph.",
             printable(name_), id);
      nodes[id].description->provider = name_;
    }
  }
  return claims_;
}

void CustomProviderAdapter::collapse_groups(const DescribedModel& model, const std::vector<bool>& is_enclosed) {
  groups_.resize(claims_.groups.size());
  std::vector<Graph*> changed;
  for (size_t number = 0; number < groups_.size(); ++number) {
    const size_t first = claims_.groups[number].nodes[0];
    if (is_enclosed[first]) continue;
    collapse(number, model);
    if (!has(changed, model.nodes()[first].graph)) changed.push_back(model.nodes()[first].graph);
  }
  try {
    for (Graph* graph : changed) graph->sort();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidGraph) throw;
    fail(ErrorCode::ProviderFail, "{} claims nodes that cannot run as one, since a path leaves them and comes back.",
         printable(name_));
  }
}

void CustomProviderAdapter::collapse(size_t number, const DescribedModel& model) {
  const std::vector<size_t>& ids = claims_.groups[number].nodes;
  const DescribedModel::Origin& first = model.nodes()[ids[0]];
  Group& group = groups_[number];
  Node whole = {.op_type = name_, .domain = std::string(kFusedDomain), .opset = 1, .name = label_of(*first.node).name};
  whole.attributes.set(kGroupNumber, static_cast<int64_t>(number));
  std::unordered_set<const Node*> members;
  for (const size_t id : ids) members.insert(model.nodes()[id].node);
  std::unordered_set<const Variable*> seen;
  for (const size_t id : ids) {
    const Node& node = *model.nodes()[id].node;
    for_each_node_within(node, [&](const Node& member) {
      group.members.push_back({label_of(member).name, qualified_name(member.domain, member.op_type),
                               NodePlacement::Site::Device, "", name_, !group.members.empty()});
    });
    for (Variable* read : node.reads()) {
      if (model.of(read)->is_constant || members.contains(read->producer) || !seen.insert(read).second) continue;
      whole.inputs.push_back(read);
      group.inputs.push_back(model.of(read));
    }
    const auto is_outside = [&](const Node* reader) { return !members.contains(reader); };
    for (Variable* output : node.outputs) {
      if (output == nullptr || (output->output_uses == 0 && std::ranges::none_of(output->readers, is_outside)))
        continue;
      whole.outputs.push_back(output);
      group.outputs.push_back(model.of(output));
    }
  }
  first.graph->insert(std::move(whole), first.node);
  for (const size_t id : ids) first.graph->remove(*model.nodes()[id].node);
}

void CustomProviderAdapter::finish_loading() {
  custom_->finish_loading();
  claims_.groups.clear();
  groups_.clear();
}

const CustomProviderAdapter::Group& CustomProviderAdapter::group_of(const Node& node) const {
  return groups_[static_cast<size_t>(node.attributes.get<int64_t>(kGroupNumber))];
}

Claim CustomProviderAdapter::claim(const Node& node, const Registry& /*registry*/) const {
  return {node.is(name_, kFusedDomain) ? "" : "it is not among the provider's nodes"};
}

std::unique_ptr<Executable> CustomProviderAdapter::compile(Graph& partition, const CompileContext& /*context*/) const {
  ProviderPartition described;
  std::unordered_map<const Variable*, const ValueDescription*> values;
  for (const Node& node : partition.nodes) {
    described.groups.push_back(static_cast<size_t>(node.attributes.get<int64_t>(kGroupNumber)));
    for (size_t i = 0; i < node.inputs.size(); ++i) values[node.inputs[i]] = group_of(node).inputs[i];
    for (size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = group_of(node).outputs[i];
  }
  for (const Port& input : partition.inputs) described.inputs.push_back(values.at(input.variable));
  for (const Port& output : partition.outputs) described.outputs.push_back(values.at(output.variable));
  return std::make_unique<CustomPartition>(custom_->compile(described), name_);
}

void CustomProviderAdapter::enclose_run(const RunOptions& options, FunctionRef<void()> run) const {
  custom_->enclose_run(options, run);
}

std::string CustomProviderAdapter::complaint() const { return claims_.refusal; }

}  // namespace loadstone
