#include "ort_api/plugins/graph_surgery.h"

#include "base/format.h"
#include "base/strings.h"

namespace loadstone::ort_api {

std::vector<const ValueDescription*> reads_of(const NodeDescription& node) {
  std::vector<const ValueDescription*> reads = node.inputs;
  std::erase(reads, nullptr);
  reads.insert(reads.end(), node.captures.begin(), node.captures.end());
  return reads;
}

// A search in depth from the nodes that nothing reads. Of those, and of a node's producers, the highest id comes first.
bool sort_as_ort(GraphDescription& graph) {
  std::vector<NodeDescription>& nodes = graph.nodes;
  std::ranges::sort(nodes, {}, &NodeDescription::id);
  std::unordered_map<const ValueDescription*, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueDescription* output : nodes[i].outputs) producers[output] = i;
  }
  std::vector<std::vector<size_t>> needs(nodes.size());
  std::vector<bool> is_read(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueDescription* read : reads_of(nodes[i])) {
      if (const auto found = producers.find(read); found != producers.end())
        is_read[needs[i].emplace_back(found->second)] = true;
    }
    std::ranges::sort(needs[i]);
  }
  enum class State : uint8_t { New, OnPath, Placed };
  std::vector<State> states(nodes.size());
  std::vector<size_t> order;
  for (size_t leaf = nodes.size(); leaf-- > 0;) {
    if (is_read[leaf]) continue;
    for (std::vector<size_t> path = {leaf}; !path.empty();) {
      const size_t node = path.back();
      states[node] = needs[node].empty() ? State::Placed : State::OnPath;
      if (states[node] == State::Placed) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const size_t next = needs[node].back();
      needs[node].pop_back();
      if (states[next] == State::OnPath) return false;
      if (states[next] == State::New) path.push_back(next);
    }
  }
  if (order.size() < nodes.size()) return false;
  std::vector<NodeDescription> sorted;
  sorted.reserve(order.size());
  for (const size_t node : order) sorted.push_back(std::move(nodes[node]));
  nodes = std::move(sorted);
  return true;
}

GraphSlicer::GraphSlicer(const GraphDescription& graph) : graph_(graph) {
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    positions_[graph.nodes[i].id] = i;
    for (const ValueDescription* read : reads_of(graph.nodes[i])) ++use_counts_[read];
  }
  for (const ValueDescription* output : graph.outputs) ++use_counts_[output];
}

GraphDescription GraphSlicer::slice(const std::vector<size_t>& ids, bool lists_constants) const {
  std::vector<size_t> places;
  for (const size_t id : ids) {
    if (!positions_.contains(id)) fail_argument("node {} is not one of that graph's.", id);
    places.push_back(positions_.at(id));
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());

  GraphDescription part;
  std::unordered_set<const ValueDescription*> known;
  std::unordered_map<const ValueDescription*, size_t> inner_uses;
  for (const size_t place : places) {
    const NodeDescription& node = part.nodes.emplace_back(graph_.nodes[place]);
    for (const ValueDescription* read : reads_of(node)) {
      ++inner_uses[read];
      if (known.insert(read).second && (lists_constants || !read->is_constant)) part.inputs.push_back(read);
    }
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const NodeDescription& node : part.nodes) {
    for (const ValueDescription* output : node.outputs) {
      if (use_counts_.contains(output) && use_counts_.at(output) > inner_uses[output]) part.outputs.push_back(output);
    }
  }
  return part;
}

}  // namespace loadstone::ort_api
