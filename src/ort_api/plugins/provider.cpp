#include "ort_api/plugins/provider.h"

#include "ort_api/plugins/claims.h"
#include "ort_api/plugins/compiled_models.h"
#include "ort_api/plugins/partition.h"

namespace loadstone::ort_api {
namespace {

class PluginProvider final : public CustomProvider {
 public:
  PluginProvider(std::shared_ptr<PluginInstance> plugin, bool keeps_compiled)
      : plugin_(std::move(plugin)), keeps_compiled_(keeps_compiled) {}

  std::string name() const override { return plugin_->name(); }
  std::shared_ptr<const Device> device() const override { return plugin_->device(); }
  // A compiler finds such patterns by itself.
  bool takes_fused_nodes() const override { return plugin_->has_computing_kernels(); }

  ProviderClaims claim(const ModelDescription& model) override {
    return naming_provider([&] {
      check_compiled_model(model, *plugin_);
      loading_ = std::make_unique<Loading>(*plugin_, model, keeps_compiled_);
      return loading_->claims.claims();
    });
  }

  PartitionKernel compile(const ProviderPartition& partition) override {
    return naming_provider([&]() -> PartitionKernel {
      GraphDescription graph = {.inputs = partition.inputs, .outputs = partition.outputs};
      std::map<std::string, ComputeInfo*> compiled;
      for (const size_t group : partition.groups) {
        const ClaimedNode& claimed = loading_->claims.nodes()[group];
        graph.nodes.push_back(claimed.node);
        if (claimed.compiled != nullptr) compiled[claimed.node.op_type] = claimed.compiled;
      }
      Schemas& schemas = loading_->claims.schemas();
      if (ChannelsLast& layout = loading_->claims.channels_last(); layout.is_preferred())
        layout.apply(graph, ChannelsLast::Target::Kernels, [](const NodeDescription&) { return true; });
      const auto made = std::make_shared<PluginPartition>(plugin_, graph, [&](const NodeDescription& node) {
        if (node.domain == name() && compiled.contains(node.op_type))
          return make_compiled_kernel(plugin_, node, *compiled[node.op_type], loading_->weights);
        return make_registered_kernel(plugin_, node, schemas.since_version_of(node),
                                      *plugin_->kernels()->find(node, schemas), loading_->weights);
      });
      return [made](PartitionCall& call) { made->run(call); };
    });
  }

  void finish_loading() override {
    loading_.reset();
    if (const auto finish = since(27, plugin_->ep(), &Ep::finish_loading))
      naming_provider([&] { call_checked(finish, &plugin_->ep()); });
  }

  void enclose_run(const RunOptions& options, const std::function<void()>& run) override {
    plugin_->enclose_run(options, run);
  }

 private:
  struct Loading {
    Loading(PluginInstance& plugin, const ModelDescription& model, bool keeps_compiled)
        : claims(plugin, model, keeps_compiled), weights(plugin) {}

    PluginClaims claims;
    WeightStore weights;
  };

  template <class Work>
  std::invoke_result_t<Work> naming_provider(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw error.within(printable(name()));
    }
  }

  std::shared_ptr<PluginInstance> plugin_;
  bool keeps_compiled_;
  std::unique_ptr<Loading> loading_;
};

}  // namespace

std::shared_ptr<CustomProvider> make_custom_provider(std::shared_ptr<PluginInstance> plugin, bool keeps_compiled) {
  return std::make_shared<PluginProvider>(std::move(plugin), keeps_compiled);
}

}  // namespace loadstone::ort_api
