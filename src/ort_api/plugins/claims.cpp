#include "ort_api/plugins/claims.h"

#include <bit>
#include <ranges>

#include "base/platform/path_text.h"
#include "base/sha256.h"
#include "base/strings.h"
#include "ort_api/plugins/compiled_models.h"
#include "ort_api/plugins/graph_surgery.h"
#include "ort_api/plugins/node_kernels.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {

// OrtEpGraphSupportInfo.
struct CapabilityQuery {
  const GraphView& graph;
  const KernelRegistry* kernels;
  std::vector<ClaimedGroup> groups;
};

struct PluginClaims::Fusion {
  std::vector<size_t> ids;  // Of the model's nodes. The part may have further ones.
  GraphDescription part;
  NodeDescription node;
};

namespace {

// A kernel is given memory for its outputs, so their types must be known before it runs.
bool are_typed_tensors(const std::vector<const ValueDescription*>& values) {
  return std::ranges::all_of(values, [](const ValueDescription* value) {
    return value == nullptr ||
           (value->info.type.kind == ValueType::Kind::Tensor && value->info.type.element != ElementType::Undefined);
  });
}

const KernelRegistry::Entry* find_kernel(const KernelRegistry* kernels, const NodeDescription& node, Schemas& schemas) {
  return kernels != nullptr && are_typed_tensors(node.outputs) ? kernels->find(node, schemas) : nullptr;
}

std::vector<size_t> ids_of(const GraphDescription& graph) {
  std::vector<size_t> ids;
  for (const NodeDescription& node : graph.nodes) ids.push_back(node.id);
  return ids;
}

void hash_graph(const GraphDescription& graph, Sha256& hash) {
  for (const NodeDescription& node : graph.nodes) {
    hash.add(node.op_type);
    for (const ValueDescription* read : reads_of(node)) hash.add(message("{} {}", read->info.name, read->info.type));
    for (const GraphDescription& subgraph : node.subgraphs) hash_graph(subgraph, hash);
  }
}

}  // namespace

PluginClaims::PluginClaims(PluginInstance& plugin, const ModelDescription& model, bool keeps_compiled)
    : plugin_(plugin),
      context_{model, schemas_, weights_mutex_},
      keeps_compiled_(keeps_compiled),
      graph_(model.graph),
      next_id_(model.node_count),
      channels_last_(plugin, schemas_, next_id_) {
  for (NodeDescription& node : graph_.nodes) schemas_.fill_in_defaults(node);
  visit(graph_, nullptr);
  if (keeps_compiled && fused_count_ > 0) note_compatibility();
}

// As in ONNX Runtime, subgraphs come first, and an If's then_branch before the other.
void PluginClaims::visit(GraphDescription& graph, const NodeDescription* parent) {
  for (NodeDescription& node : graph.nodes) {
    if (!node.provider.empty()) continue;
    for (GraphDescription& subgraph : node.subgraphs | std::views::reverse) visit(subgraph, &node);
  }
  if (graph.nodes.empty()) return;
  sort_as_ort(graph);
  if (parent == nullptr) return claim_in(graph, nullptr);
  const GraphView around(context_, {.nodes = {*parent}}, nullptr);
  claim_in(graph, around.nodes[0]);
}

void PluginClaims::claim_in(GraphDescription& graph, const NodeView* parent) {
  std::vector<ClaimedGroup> groups;
  std::vector<Fusion> fusions;
  // ONNX Runtime goes on without a provider that fails here, so programs may rely on that.
  try {
    groups = ask(graph, parent);
    if (channels_last_.is_preferred() && !groups.empty()) groups = ask_with_channels_last(graph, parent, groups);
    fusions = fuse(graph, groups);
  } catch (const Error& error) {
    claims_.refusal = message("{} takes no nodes of graph {}: {}", printable(plugin_.name()), in_quotes(graph.name),
                              trim(error.what(), "."));
    return;
  }
  std::unordered_set<size_t> singles;
  for (const ClaimedGroup& group : groups) {
    if (!group.is_fused) singles.insert(group.ids[0]);
  }
  for (NodeDescription& node : graph.nodes) {
    if (singles.contains(node.id) && node.provider.empty()) take_single(node);
  }
  if (!fusions.empty()) compile(fusions, parent);
}

std::vector<ClaimedGroup> PluginClaims::ask(const GraphDescription& graph, const NodeView* parent) {
  const GraphView view(context_, graph, parent);
  CapabilityQuery query = {view, plugin_.kernels()};
  call_checked(plugin_.ep().get_capability, &plugin_.ep(), &view, &query);
  return std::move(query.groups);
}

// As in ONNX Runtime, the first answer only says which nodes to convert. The plug-in checks them in their new form, and
// makes its groups, when it is asked again. That graph then goes: each group is converted on its own, so that a node
// which is turned down now can go to the next provider as it was.
std::vector<ClaimedGroup> PluginClaims::ask_with_channels_last(const GraphDescription& graph, const NodeView* parent,
                                                               const std::vector<ClaimedGroup>& first) {
  std::unordered_set<size_t> wanted, own;
  for (const ClaimedGroup& group : first) wanted.insert(group.ids.begin(), group.ids.end());
  GraphDescription converted = graph;
  for (NodeDescription& node : converted.nodes) {
    own.insert(node.id);
    if (wanted.contains(node.id) && node.provider.empty()) node.provider = plugin_.name();
  }
  using enum ChannelsLast::Target;
  channels_last_.apply(converted, plugin_.has_computing_kernels() ? Kernels : Compiler,
                       [&](const NodeDescription& node) { return node.provider == plugin_.name(); });
  sort_as_ort(converted);
  std::vector<ClaimedGroup> groups = ask(converted, parent);
  for (ClaimedGroup& group : groups) std::erase_if(group.ids, [&](size_t id) { return !own.contains(id); });
  std::erase_if(groups, [](const ClaimedGroup& group) { return group.ids.empty(); });
  return groups;
}

GraphDescription PluginClaims::with_channels_last(GraphDescription part, bool lists_constants) {
  channels_last_.apply(part, ChannelsLast::Target::Compiler, [](const NodeDescription&) { return true; });
  return GraphSlicer(part).slice(ids_of(part), lists_constants);
}

// A compiler marks the nodes of a subgraph like this, with no kernel, and then takes the node that holds them. Control
// flow that has a kernel stays ours, and only its subgraphs go to the plug-in.
void PluginClaims::take_single(NodeDescription& node) {
  node.provider = plugin_.name();
  if (!node.subgraphs.empty() || find_kernel(plugin_.kernels(), node, schemas_) == nullptr) return;
  claims_.groups.push_back({{node.id}});
  nodes_.push_back({node});
}

// Leaves the graph as it is if it throws.
std::vector<PluginClaims::Fusion> PluginClaims::fuse(GraphDescription& graph, const std::vector<ClaimedGroup>& groups) {
  const GraphSlicer slicer(graph);
  std::vector<Fusion> fusions;
  std::unordered_set<size_t> taken;
  const auto is_taken = [&](const NodeDescription& node) { return !node.provider.empty() || taken.contains(node.id); };
  for (const ClaimedGroup& group : groups) {
    if (!group.is_fused) continue;
    GraphDescription part = slicer.slice(group.ids, !group.drops_constants);
    if (std::ranges::any_of(part.nodes, is_taken) || part.outputs.empty() || !are_typed_tensors(part.outputs)) continue;
    taken.insert(group.ids.begin(), group.ids.end());
    std::vector<size_t> ids = ids_of(part);
    if (channels_last_.is_preferred()) part = with_channels_last(std::move(part), !group.drops_constants);
    part.name = next_fused_name();
    const std::string name = message("{}_{}_{}", plugin_.name(), part.name, fused_count_++);
    NodeDescription node = {next_id_++, name, plugin_.name(), part.name, 1, part.inputs, part.outputs};
    node.provider = plugin_.name();
    fusions.push_back({std::move(ids), std::move(part), std::move(node)});
  }
  if (fusions.empty()) return {};
  GraphDescription fused = graph;
  std::erase_if(fused.nodes, [&](const NodeDescription& node) { return taken.contains(node.id); });
  for (const Fusion& fusion : fusions) fused.nodes.push_back(fusion.node);
  if (!sort_as_ort(fused))
    fail(ErrorCode::ProviderFail, "it claims nodes that form a cycle, since a path leaves their group and comes back");
  graph = std::move(fused);
  return fusions;
}

// Plug-ins name their caches of engines after it, so it differs between models, and stays the same for one.
std::string PluginClaims::next_fused_name() {
  if (!model_hash_) {
    Sha256 hash;
    hash.add(platform::text_of_path(context_.model.path.filename()));
    hash_graph(context_.model.graph, hash);
    std::array<char, sizeof(uint64_t)> first{};
    std::ranges::copy_n(hash.finish().begin(), first.size(), first.begin());
    model_hash_ = std::bit_cast<uint64_t>(first);
  }
  return message("{}_{}_{}", plugin_.name(), *model_hash_, fused_count_);
}

void PluginClaims::compile(std::vector<Fusion>& fusions, const NodeView* parent) {
  Ep& ep = plugin_.ep();
  if (ep.compile == nullptr || ep.release_compute_infos == nullptr)
    fail(ErrorCode::ProviderFail, "it claims groups of nodes, but lacks Compile or ReleaseNodeComputeInfos.");
  std::list<GraphView> views;
  std::vector<const GraphView*> parts;
  std::vector<const NodeView*> fused;
  for (const Fusion& fusion : fusions) {
    require_allowed_to_compile(fusion.part, plugin_.host()->configuration);
    parts.push_back(&views.emplace_back(context_, fusion.part, parent));
    views.back().is_group = true;
    fused.push_back(plugin_.keep_view(fusion.node));
  }
  std::vector<ComputeInfo*> infos(fusions.size());
  std::vector<void*> made(fusions.size());
  std::vector<std::unique_ptr<NodeHandle>> compiled(fusions.size());
  const auto take_results = [&] {
    plugin_.keep(infos);
    for (size_t i = 0; i < made.size(); ++i) compiled[i].reset(static_cast<NodeHandle*>(made[i]));
  };
  try {
    call_checked(ep.compile, &ep, parts.data(), fused.data(), fusions.size(), infos.data(), made.data());
  } catch (...) {
    take_results();
    throw;
  }
  take_results();
  for (size_t i = 0; i < fusions.size(); ++i) {
    if (infos[i] == nullptr || infos[i]->compute == nullptr)
      fail(ErrorCode::ProviderFail, "Compile gave nothing that computes {}.", name_node(fusions[i].part.nodes[0]));
    NodeGroup& group = claims_.groups.emplace_back(NodeGroup{std::move(fusions[i].ids)});
    if (keeps_compiled_ && compiled[i]) group.compiled = compiled[i]->content;
    nodes_.push_back({std::move(fusions[i].node), infos[i]});
  }
}

void PluginClaims::note_compatibility() {
  Ep& ep = plugin_.ep();
  if (ep.compatibility_info == nullptr) return;
  const GraphView view(context_, graph_, nullptr);
  const char* info = call_client(ep.compatibility_info, &ep, &view);
  if (info != nullptr && *info != '\0') claims_.properties[compatibility_key_of(plugin_.name())] = info;
}

void add_claim_functions(Table& table) {
  table.add<Slot::EpGraphSupportInfo_AddNodesToFuse>(
      [](CapabilityQuery& query, const NodeHandle* const* nodes, size_t count, const FusionOptions* options) {
        if (pointers_of(nodes, count, "nodes").empty()) fail_argument("a group needs at least one node.");
        ClaimedGroup group = {{}, true, options != nullptr && options->drops_constants};
        for (const NodeHandle* node : std::span(nodes, count)) group.ids.push_back(view_of(*node).description->id);
        query.groups.push_back(std::move(group));
      });
  table.add<Slot::EpGraphSupportInfo_AddSingleNode>([](CapabilityQuery& query, const NodeHandle& node) {
    query.groups.push_back({{view_of(node).description->id}});
  });
  table.add<Slot::EpGraphSupportInfo_LookUpKernel>([](const CapabilityQuery& query, const NodeHandle& node) {
    const KernelRegistry::Entry* entry =
        find_kernel(query.kernels, *view_of(node).description, query.graph.context.schemas);
    return entry != nullptr ? &entry->definition : nullptr;
  });
  table.add<Slot::NodeComputeContext_NodeName>([](const char* context) { return context; });
}

}  // namespace loadstone::ort_api
