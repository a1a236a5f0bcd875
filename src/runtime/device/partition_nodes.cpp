#include "runtime/device/partition_nodes.h"

namespace loadstone {
namespace {

struct CompiledPartition {
  std::shared_ptr<const Provider> provider;
  const Device* device;
  std::unique_ptr<const Executable> executable;
  std::vector<Delivery> deliveries;
  // Of a partition as written: the name and hint of each output, on which later rewrites rely.
  std::vector<std::pair<std::string, Hint>> promises;
};

class PartitionOperator final : public DynamicOperator {
 public:
  // The partitions of the fused form are made later, so only now is it known which results they alone read.
  PartitionOperator(std::shared_ptr<const CompiledPartition> partition, const Node& node, const Registry& registry)
      : partition_(std::move(partition)), deliveries_(partition_->deliveries) {
    const auto is_of_other_form = [&](const Node* reader) {
      const OperatorDefinition* definition = registry.find(*reader);
      return definition != nullptr && definition->partition_device == partition_->device &&
             definition->is_as_written != registry.at(node).is_as_written;
    };
    for (size_t i = 0; i < node.outputs.size() && partition_->device != nullptr; ++i) {
      const Variable* output = node.outputs[i];
      if (output != nullptr && output->output_uses == 0 && std::ranges::all_of(output->readers, is_of_other_form))
        deliveries_[i] = Delivery::Device;
    }
  }

  void run(DynamicContext& context) const override {
    const Device* device = partition_->device;
    std::vector<Value> inputs;
    inputs.reserve(static_cast<size_t>(context.input_count()));
    for (int i = 0; i < context.input_count(); ++i) inputs.push_back(context.input(i));
    std::vector<Value> outputs(deliveries_.size());
    for (int i = 0; i < std::ssize(outputs) && device != nullptr; ++i) {
      const Delivery delivery = deliveries_[i];
      const Value offered = delivery == Delivery::AsRequested ? context.offered_output(i) : Value();
      if (delivery == Delivery::Device || is_device_request(offered)) outputs[i] = request_on_device(device);
      if (device_of(offered) == device) outputs[i] = offered;
    }
    partition_->executable->run(inputs, outputs,
                                {context.threads(), nullptr, stream_on(device, context.stream()), context.waits()});
    for (size_t i = 0; i < partition_->promises.size(); ++i) require_promised(outputs[i], partition_->promises[i]);
    for (int i = 0; i < std::ssize(outputs); ++i) context.set_output(i, std::move(outputs[i]));
  }

 private:
  void require_promised(const Value& result, const std::pair<std::string, Hint>& promise) const {
    const auto& [name, hint] = promise;
    if (hint.type == ElementType::Undefined) return;
    if (result.is_tensor() && result.tensor().type() == hint.type &&
        (!hint.shape || hint.shape->rank() == result.tensor().rank()))
      return;
    fail(ErrorCode::ProviderFail, "{} made {} as {}, but by the model it is {}{}. Correct the model's declarations.",
         partition_->provider->name(), in_quotes(name), result, hint.type,
         hint.shape ? message(" of rank {}", hint.shape->rank()) : "");
  }

  std::shared_ptr<const CompiledPartition> partition_;
  std::vector<Delivery> deliveries_;
};

class Extraction {
 public:
  Extraction(Graph& graph, const Partitioning& partitioning, std::span<const Candidate> candidates,
             ExtractedPartition& extracted)
      : graph_(graph), partitioning_(partitioning), candidates_(candidates), extracted_(extracted) {}

  void extract(std::span<Node* const> nodes) {
    extracted_.node.name = nodes[0]->name;
    std::vector<std::pair<Variable*, const Device*>> made;
    for (Node* node : nodes) {
      const Device* device = device_of_node(*node);
      // A weight leaves the graph with its last reader.
      for (Variable* read : node->reads()) admit(read);
      Node moved = graph_.remove(*node);
      for (Variable*& input : moved.inputs) input = inner_[input];
      for (Variable*& capture : moved.captures) capture = inner_[capture];
      for (Variable*& output : moved.outputs) {
        if (output == nullptr) continue;
        made.emplace_back(output, device);
        output = copy_variable(output);
      }
      extracted_.graph.insert(std::move(moved));
    }
    for (const auto& [outer, device] : made) export_if_used(outer, device);
  }

 private:
  const Device* device_of_node(const Node& node) const {
    const int provider = partitioning_.of(node).provider;
    return provider != Assignment::kCpu ? candidates_[provider].provider->device().get() : nullptr;
  }

  static Variable* add_like(Graph& graph, const Variable& model) {
    Variable* variable = graph.add_variable(model.name);
    variable->hint = model.hint;
    variable->declared = model.declared;
    variable->constant = model.constant;
    return variable;
  }

  static ValueInfo info_of(const Variable& variable) {
    return {variable.name, variable.declared ? *variable.declared : ValueType()};
  }

  Variable* copy_variable(const Variable* outer) { return inner_[outer] = add_like(extracted_.graph, *outer); }

  void admit(Variable* outer) {
    if (inner_.contains(outer) || copy_variable(outer)->constant) return;
    extracted_.graph.inputs.push_back({info_of(*outer), inner_[outer], nullptr});
    extracted_.node.inputs.push_back(outer);
  }

  void export_as(const Variable* outer, Variable* result, Delivery delivery) {
    extracted_.graph.add_output(info_of(*outer), inner_[outer]);
    extracted_.node.outputs.push_back(result);
    extracted_.deliveries.push_back(delivery);
  }

  // A value that is made on a device leaves as up to three: for later partitions there, for the caller, and for the
  // host.
  void export_if_used(Variable* outer, const Device* device) {
    Variable* resident = nullptr;
    for (Node* reader : device != nullptr ? outer->readers : std::vector<Node*>()) {
      if (device_of_node(*reader) != device) continue;
      for (size_t i = 0; i < reader->inputs.size(); ++i) {
        if (reader->inputs[i] != outer || partitioning_.of(*reader).claim.needs_on_host(i)) continue;
        if (resident == nullptr) resident = add_like(graph_, *outer);
        graph_.set_input(*reader, i, resident);
      }
    }
    if (resident != nullptr) export_as(outer, resident, Delivery::Device);
    if (device != nullptr && outer->output_uses > 0 && !outer->readers.empty()) {
      Variable* returned = add_like(graph_, *outer);
      for (Port& port : graph_.outputs) port.variable = port.variable == outer ? returned : port.variable;
      returned->output_uses = std::exchange(outer->output_uses, 0);
      export_as(outer, returned, Delivery::AsRequested);
    }
    if (outer->is_used()) export_as(outer, outer, outer->readers.empty() ? Delivery::AsRequested : Delivery::Host);
  }

  Graph& graph_;
  const Partitioning& partitioning_;
  std::span<const Candidate> candidates_;
  ExtractedPartition& extracted_;
  std::unordered_map<const Variable*, Variable*> inner_ = {{nullptr, nullptr}};
};

}  // namespace

void extract_partition(Graph& graph, std::span<Node* const> nodes, const Partitioning& partitioning,
                       std::span<const Candidate> candidates, ExtractedPartition& extracted) {
  Extraction(graph, partitioning, candidates, extracted).extract(nodes);
}

void declare_partition(Registry& registry, const ExtractedPartition& extracted,
                       std::shared_ptr<const Provider> provider, std::unique_ptr<const Executable> executable) {
  const Device* device = provider->device().get();
  const auto compiled = std::make_shared<CompiledPartition>(
      CompiledPartition{std::move(provider), device, std::move(executable), extracted.deliveries});
  if (compiled->provider->graph_form() == Provider::GraphForm::AsWritten) {
    for (const Variable* output : extracted.node.outputs) compiled->promises.emplace_back(output->name, output->hint);
  }
  OperatorDefinition& definition = registry.declare(kFusedDomain, extracted.node.op_type);
  definition.inputs(0, CountRange::kMany).outputs(0, CountRange::kMany);
  definition.create_dynamic = [compiled, &registry](const Node& node) {
    return std::make_unique<PartitionOperator>(compiled, node, registry);
  };
  definition.is_as_written = compiled->provider->graph_form() == Provider::GraphForm::AsWritten;
  definition.is_partition = true;
  definition.partition_device = device;
  if (!compiled->executable) return;
  const std::span<const CachePorts> caches = compiled->executable->caches();
  definition.caches.assign(caches.begin(), caches.end());
}

bool may_be_on_device(const Variable& input, const Device* device, const Registry& registry) {
  return input.output_uses == 0 && std::ranges::all_of(input.readers, [&](const Node* reader) {
           return registry.at(*reader).partition_device == device || registry.at(*reader).is_shape_query;
         });
}

}  // namespace loadstone
