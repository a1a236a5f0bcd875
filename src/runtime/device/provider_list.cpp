#include "runtime/device/provider_list.h"

#include "base/strings.h"
#include "runtime/device/graph_as_written.h"
#include "runtime/device/partition_nodes.h"
#include "runtime/node_label.h"

namespace loadstone {

using GraphForm = Provider::GraphForm;

ProviderList::ProviderList(std::vector<Candidate> candidates, Registry& registry, const Optimizer& optimizer,
                           const Threads& threads, bool compiles)
    : candidates_(std::move(candidates)),
      is_in_use_(candidates_.size()),
      registry_(registry),
      context_{registry, optimizer, threads},
      compiles_(compiles) {
  std::vector<std::string> names;
  for (const auto& [provider, place_all] : candidates_)
    add_once(names, std::string(provider->device() ? provider->device()->name() : provider->name()));
  if (!names.empty()) placement_.device = join_words(names);
}

void ProviderList::assign_as_written(Graph& graph, const Grouping& group) {
  const auto form_of = [](const Candidate& candidate) { return candidate.provider->graph_form(); };
  if (!group && std::ranges::count(candidates_, GraphForm::AsWritten, form_of) == 0) return;
  // Such a file is refused, and its nodes must not be taken for partitions before that.
  bool uses_own_domain = false;
  for_each_node(graph, [&](const Node& node) { uses_own_domain = uses_own_domain || node.domain == kFusedDomain; });
  if (uses_own_domain) fail_graph("it has nodes in the domain {}, which is Loadstone's own.", in_quotes(kFusedDomain));

  const GraphAsWritten written(graph, registry_, context_.threads);
  const auto earlier_taker = [&](size_t number, const Node& node) {
    for (const Candidate& earlier : std::span(candidates_).first(number)) {
      if (form_of(earlier) == GraphForm::Fused && written.would_claim(*earlier.provider, node))
        return earlier.provider->name();
    }
    return std::string_view();
  };
  if (group) group(graph, earlier_taker);
  assign(graph, GraphForm::AsWritten, false, [&](size_t number, const Node& node) -> std::optional<Claim> {
    if (form_of(candidates_[number]) != GraphForm::AsWritten) return std::nullopt;
    if (node.domain != kFusedDomain && !earlier_taker(number, node).empty()) return std::nullopt;
    return candidates_[number].provider->claim(node, registry_);
  });
  GraphAsWritten::clear_hints(graph, registry_);
}

void ProviderList::assign_fused(Graph& graph) {
  if (empty()) return;
  assign(graph, GraphForm::Fused, false, [&](size_t number, const Node& node) -> std::optional<Claim> {
    const Provider& provider = *candidates_[number].provider;
    return provider.graph_form() == GraphForm::Fused ? std::optional(provider.claim(node, registry_)) : std::nullopt;
  });
}

void ProviderList::assign(Graph& graph, GraphForm form, bool is_subgraph, Partitioning::Ask ask) {
  const Partitioning partitioning(graph, registry_, candidates_, form, is_subgraph, ask);
  const auto partition_of = [&](const Node& node) { return partitioning.of(node).partition; };
  for (const Node& node : graph.nodes) report(node, partitioning.of(node), form);
  graph.nodes.sort([&](const Node& a, const Node& b) { return partition_of(a) < partition_of(b); });
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    const int partition = partition_of(*next);
    std::vector<Node*> nodes;
    while (next != graph.nodes.end() && partition_of(*next) == partition) nodes.push_back(&*next++);
    const int owner = partitioning.owner_of(partition);
    if (owner == Assignment::kCpu) continue;

    const std::shared_ptr<const Provider>& provider = candidates_[owner].provider;
    is_in_use_[owner] = true;
    ExtractedPartition extracted;
    extract_partition(graph, nodes, partitioning, candidates_, extracted);
    extracted.node.op_type = message("{}#{}", provider->name(), ++placement_.parts);
    declare_partition(registry_, extracted, provider,
                      compiles_ ? provider->compile(extracted.graph, context_) : nullptr);
    graph.insert(std::move(extracted.node), next != graph.nodes.end() ? &*next : nullptr);
  }
  for (const Node& node : graph.nodes) {
    for (const Subgraph& subgraph : node.subgraphs) assign(*subgraph.graph, form, true, ask);
  }
}

// A node that is left as written is reported later, in the form in which it runs.
void ProviderList::report(const Node& node, const Assignment& assignment, GraphForm form) {
  using Site = NodePlacement::Site;
  const bool is_claimed = assignment.provider != Assignment::kCpu;
  if (!is_claimed && (form == GraphForm::AsWritten || registry_.at(node).is_partition)) return;
  if (is_claimed) {
    const std::vector<NodePlacement> members = candidates_[assignment.provider].provider->members_of(node);
    placement_.nodes.insert(placement_.nodes.end(), members.begin(), members.end());
    if (!members.empty()) return;
  }
  NodePlacement placed = {label_of(node).name, qualified_name(node.domain, node.op_type)};
  if (is_claimed) {
    placed.site = Site::Device;
    placed.provider = candidates_[assignment.provider].provider->name();
  } else if (assignment.is_shape_arithmetic) {
    placed.site = Site::ShapeArithmetic;
  } else {
    placed.reason = assignment.claim.refusal.empty() ? "no provider claims it" : assignment.claim.refusal;
  }
  placement_.nodes.push_back(std::move(placed));
}

std::vector<std::shared_ptr<const Provider>> ProviderList::providers_in_use() const {
  std::vector<std::shared_ptr<const Provider>> providers;
  for (size_t i = 0; i < candidates_.size(); ++i) {
    if (is_in_use_[i]) providers.push_back(candidates_[i].provider);
  }
  return providers;
}

}  // namespace loadstone
