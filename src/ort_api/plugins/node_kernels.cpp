#include "ort_api/plugins/node_kernels.h"

#include "base/format.h"

namespace loadstone::ort_api {
namespace {

class RegisteredKernel final : public PluginKernel {
 public:
  RegisteredKernel(std::shared_ptr<const PluginInstance> plugin, const NodeDescription& node, int64_t version,
                   const KernelRegistry::Entry& entry, WeightStore& weights)
      : PluginKernel(std::move(plugin), node, version, entry.definition, weights) {
    KernelImpl* made = nullptr;
    call_checked(entry.create, entry.state, &info_, &made);
    impl_.reset(made);
    if (made == nullptr || made->compute == nullptr) fail(ErrorCode::ProviderFail, "the plug-in gave no kernel.");
    for (int i = 0; made->pack_weight != nullptr && i < std::ssize(info_.constants); ++i) {
      if (info_.constants[i].value.is_none()) continue;
      bool is_packed = false;
      call_checked(made->pack_weight, made, &info_.constants[i], i, &plugin_->weight_allocator(), nullptr, &is_packed);
      if (is_packed) info_.constants[i] = {};
    }
  }

  void compute(KernelContext& context) const override { call_checked(impl_->compute, impl_.get(), &context); }

 private:
  PluginObject<KernelImpl> impl_;
};

class CompiledKernel final : public PluginKernel {
 public:
  CompiledKernel(std::shared_ptr<const PluginInstance> plugin, const NodeDescription& fused, ComputeInfo& functions,
                 WeightStore& weights)
      : PluginKernel(std::move(plugin), fused, 1, {}, weights), functions_(functions) {
    if (functions.create_state != nullptr)
      call_checked(functions.create_state, &functions, info_.node.name.c_str(), &state_);
  }
  CompiledKernel(const CompiledKernel&) = delete;
  CompiledKernel& operator=(const CompiledKernel&) = delete;
  ~CompiledKernel() override {
    if (functions_.release_state != nullptr) notify_client(functions_.release_state, &functions_, state_);
  }

  void compute(KernelContext& context) const override {
    call_checked(functions_.compute, &functions_, state_, &context);
  }

 private:
  ComputeInfo& functions_;
  void* state_ = nullptr;
};

CustomNode::Operand operand_for(const ValueDescription* value) {
  return value != nullptr ? CustomNode::Operand{.info = value->info, .is_used = true} : CustomNode::Operand();
}

}  // namespace

ValueHandle WeightStore::handle_of(const ValueDescription& constant, bool on_host) {
  if (on_host || plugin_.memory() == nullptr) return {constant.weight()};
  if (!uploaded_.contains(&constant)) uploaded_[&constant] = plugin_.upload_weight(constant.weight());
  return plugin_.memory()->handle_of(uploaded_[&constant]);
}

PluginKernel::PluginKernel(std::shared_ptr<const PluginInstance> plugin, const NodeDescription& node, int64_t version,
                           const KernelDefinition& definition, WeightStore& weights)
    : plugin_(std::move(plugin)),
      definition_(definition),
      info_{plugin_->host(), {node.name, node.domain, node.op_type, version}} {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueDescription* input = node.inputs[i];
    info_.node.inputs.push_back(operand_for(input));
    const bool is_constant = input != nullptr && input->is_constant;
    info_.constants.push_back(is_constant ? weights.handle_of(*input, definition.takes_on_host(i)) : ValueHandle());
  }
  for (const ValueDescription* output : node.outputs) info_.node.outputs.push_back(operand_for(output));
  for (const auto& [name, attribute] : node.attributes) info_.node.attributes[name] = attribute.value;
}

std::unique_ptr<PluginKernel> make_registered_kernel(std::shared_ptr<const PluginInstance> plugin,
                                                     const NodeDescription& node, int64_t version,
                                                     const KernelRegistry::Entry& entry, WeightStore& weights) {
  return std::make_unique<RegisteredKernel>(std::move(plugin), node, version, entry, weights);
}

std::unique_ptr<PluginKernel> make_compiled_kernel(std::shared_ptr<const PluginInstance> plugin,
                                                   const NodeDescription& fused, ComputeInfo& functions,
                                                   WeightStore& weights) {
  return std::make_unique<CompiledKernel>(std::move(plugin), fused, functions, weights);
}

std::string name_node(const NodeDescription& node) {
  if (!node.name.empty() || node.outputs.empty() || node.outputs[0] == nullptr)
    return message("node {} ({})", in_quotes(node.name), printable(node.op_type));
  return message("the node that makes {} ({})", in_quotes(node.outputs[0]->info.name), printable(node.op_type));
}

}  // namespace loadstone::ort_api
