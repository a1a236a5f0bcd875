// Asks a plug-in for its nodes, graph by graph, and has it compile the groups.
#pragma once

#include "loadstone/custom_provider.h"
#include "ort_api/plugins/channels_last.h"
#include "ort_api/plugins/graph_view.h"
#include "ort_api/plugins/instance.h"

namespace loadstone::ort_api {

// Nodes that a plug-in asks for. It compiles them together, or else there is only one.
struct ClaimedGroup {
  std::vector<size_t> ids;
  bool is_fused = false;
  bool drops_constants = false;
};

// What runs in place of one group.
struct ClaimedNode {
  NodeDescription node;
  ComputeInfo* compiled = nullptr;  // Null if a kernel of the registry runs it.
};

class PluginClaims {
 public:
  // The description must outlive this. With `keeps_compiled`, the groups get their nodes for a compiled model.
  PluginClaims(PluginInstance& plugin, const ModelDescription& model, bool keeps_compiled);

  const ProviderClaims& claims() const { return claims_; }
  // One for each group.
  const std::vector<ClaimedNode>& nodes() const { return nodes_; }
  Schemas& schemas() { return schemas_; }
  ChannelsLast& channels_last() { return channels_last_; }

 private:
  struct Fusion;

  void visit(GraphDescription& graph, const NodeDescription* parent);
  void claim_in(GraphDescription& graph, const NodeView* parent);
  std::vector<ClaimedGroup> ask(const GraphDescription& graph, const NodeView* parent);
  std::vector<ClaimedGroup> ask_with_channels_last(const GraphDescription& graph, const NodeView* parent,
                                                   const std::vector<ClaimedGroup>& first);
  GraphDescription with_channels_last(GraphDescription part, bool lists_constants);
  void take_single(NodeDescription& node);
  std::vector<Fusion> fuse(GraphDescription& graph, const std::vector<ClaimedGroup>& groups);
  void compile(std::vector<Fusion>& fusions, const NodeView* parent);
  std::string next_fused_name();
  void note_compatibility();

  PluginInstance& plugin_;
  Schemas schemas_;
  std::mutex weights_mutex_;
  ViewContext context_;
  bool keeps_compiled_;
  GraphDescription graph_;  // Each compiled group is one node here.
  size_t next_id_;
  ChannelsLast channels_last_;
  size_t fused_count_ = 0;
  std::optional<uint64_t> model_hash_;
  ProviderClaims claims_;
  std::vector<ClaimedNode> nodes_;
};

}  // namespace loadstone::ort_api
