#pragma once

#include "loadstone/custom_provider.h"
#include "runtime/provider.h"
#include "session/described_model.h"

namespace loadstone {

// A program's provider as one of the engine's. Each group that it claims becomes one node, and it takes those.
class CustomProviderAdapter final : public Provider {
 public:
  explicit CustomProviderAdapter(std::shared_ptr<CustomProvider> custom)
      : custom_(std::move(custom)), name_(custom_->name()), device_(custom_->device()) {}

  CustomProvider& custom() const { return *custom_; }

  // Asks the provider, and notes it in the description of each node that it takes.
  const ProviderClaims& collect_claims(const DescribedModel& model);
  // Replaces its groups in the graph. Those in the subgraphs of a node that any provider takes are left to that one.
  void collapse_groups(const DescribedModel& model, const std::vector<bool>& is_enclosed);
  void finish_loading();

  std::string_view name() const override { return name_; }
  std::shared_ptr<const Device> device() const override { return device_; }
  GraphForm graph_form() const override { return GraphForm::AsWritten; }
  Claim claim(const Node& node, const Registry& registry) const override;
  std::vector<NodePlacement> members_of(const Node& node) const override { return group_of(node).members; }
  std::unique_ptr<Executable> compile(Graph& partition, const CompileContext& context) const override;
  void enclose_run(const RunOptions& options, FunctionRef<void()> run) const override;
  std::string complaint() const override;

 private:
  // Its ports are those of its node.
  struct Group {
    std::vector<const ValueDescription*> inputs;
    std::vector<const ValueDescription*> outputs;
    std::vector<NodePlacement> members;
  };

  const Group& group_of(const Node& node) const;
  void collapse(size_t number, const DescribedModel& model);

  std::shared_ptr<CustomProvider> custom_;
  std::string name_;
  std::shared_ptr<const Device> device_;
  ProviderClaims claims_;
  std::vector<Group> groups_;
};

}  // namespace loadstone
