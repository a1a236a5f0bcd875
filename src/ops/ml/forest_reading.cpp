#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.h"
#include "ops/ml/forest.h"
#include "ops/ml/key_index.h"

namespace loadstone {
namespace {

// An attribute with one entry for each node, leaf or vote.
template <class T>
std::vector<T> column_of(const Attributes& attributes, const std::string& name,
                         std::optional<size_t> count = std::nullopt) {
  const Tensor list = one_list_of(attributes, {name, name + "_as_tensor"}).cast(kElementTypeOf<T>);
  if (list.size() > INT32_MAX || (count && static_cast<size_t>(list.size()) != *count)) {
    fail_graph("the attribute \"{}\" has {} values, but needs {}.", name, list.size(), count.value_or(INT32_MAX));
  }
  return {list.data<T>(), list.data<T>() + list.size()};
}

std::vector<int64_t> nan_flags(const Attributes& attributes, size_t count) {
  const std::string name = "nodes_missing_value_tracks_true";
  return attributes.integers(name).empty() ? std::vector<int64_t>(count) : column_of<int64_t>(attributes, name, count);
}

int32_t checked_index(int64_t index, size_t count, std::string_view role) {
  if (index < 0 || static_cast<uint64_t>(index) >= count)
    fail_graph("{} {} is out of range: there are {}.", role, index, count);
  return static_cast<int32_t>(index);
}

// Rejects cycles with a topological sort. It repeatedly removes the branches that nothing links to, which leaves only
// those on or below a cycle.
void finish_forest(Forest& forest) {
  std::vector<int32_t> links_to(forest.branches.size());
  for (const Forest::Branch& branch : forest.branches) {
    forest.feature_count = std::max<int64_t>(forest.feature_count, int64_t{branch.feature} + 1);
    for (const int32_t link : {branch.if_true, branch.if_false}) {
      if (link >= 0) ++links_to[link];
    }
  }
  std::vector<int32_t> removed;
  for (int32_t i = 0; i < std::ssize(links_to); ++i) {
    if (links_to[i] == 0) removed.push_back(i);
  }
  for (size_t i = 0; i < removed.size(); ++i) {
    for (const int32_t link : {forest.branches[removed[i]].if_true, forest.branches[removed[i]].if_false}) {
      if (link >= 0 && --links_to[link] == 0) removed.push_back(link);
    }
  }
  if (removed.size() != links_to.size()) fail_graph("a tree has a cycle, so some rows would never reach a leaf.");
}

// Finds a node's link by its tree and number.
class NodeDirectory {
 public:
  void add(int64_t tree, int64_t node, int32_t link) { entries_.push_back({{tree, node}, link}); }

  void seal() {
    if (!std::ranges::is_sorted(entries_, {}, &Entry::name)) std::ranges::sort(entries_, {}, &Entry::name);
    const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::name);
    if (twin != entries_.end()) fail_graph("tree {} has node {} twice.", twin->name.first, twin->name.second);
  }

  int32_t link_of(int64_t tree, int64_t node) {
    // Converters number each tree's nodes from 0 and list one tree after another, so try that position before
    // searching.
    const size_t guess = tree_start_ + static_cast<size_t>(node);
    if (guess < entries_.size() && entries_[guess].name == Name(tree, node)) return entries_[guess].link;
    const auto found = std::ranges::lower_bound(entries_, Name(tree, node), {}, &Entry::name);
    tree_start_ = static_cast<size_t>(found - entries_.begin()) - static_cast<size_t>(node);
    if (found == entries_.end() || found->name != Name(tree, node))
      fail_graph("tree {} refers to node {}, which it lacks.", tree, node);
    return found->link;
  }

 private:
  using Name = std::pair<int64_t, int64_t>;
  struct Entry {
    Name name;
    int32_t link;
  };

  std::vector<Entry> entries_;
  size_t tree_start_ = 0;
};

// Sorts the votes by leaf. Votes that are attached to a branch are ignored.
void read_numbered_votes(Forest& forest, const Attributes& attributes, const std::string& prefix,
                         NodeDirectory& directory, int64_t targets) {
  const auto trees = column_of<int64_t>(attributes, prefix + "treeids");
  const auto nodes = column_of<int64_t>(attributes, prefix + "nodeids", trees.size());
  const auto voted = column_of<int64_t>(attributes, prefix + "ids", trees.size());
  const auto weights = column_of<double>(attributes, prefix + "weights", trees.size());
  std::vector<int32_t> leaves;
  for (size_t i = 0; i < trees.size(); ++i) {
    if (leaves.emplace_back(~directory.link_of(trees[i], nodes[i])) >= 0) ++forest.leaf_starts[leaves[i]];
  }
  for (size_t leaf = 1; leaf < forest.leaf_starts.size(); ++leaf)
    forest.leaf_starts[leaf] += forest.leaf_starts[leaf - 1];
  forest.votes.resize(forest.leaf_starts.back());
  for (size_t i = trees.size(); i-- > 0;) {
    if (leaves[i] < 0) continue;
    forest.votes[--forest.leaf_starts[leaves[i]]] = {
        checked_index(voted[i], static_cast<size_t>(targets), "the target or class"), weights[i]};
  }
}

}  // namespace

// A tree's root is its first node in the lists.
Forest Forest::from_numbered_nodes(const Attributes& attributes, const std::string& vote_prefix, int64_t targets) {
  constexpr std::array<std::string_view, 6> kTests = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  constexpr std::string_view kLeaf = "LEAF";
  const auto& modes = attributes.get<std::vector<std::string>>("nodes_modes");
  const auto integers = [&](const std::string& name) { return column_of<int64_t>(attributes, name, modes.size()); };
  const auto trees = integers("nodes_treeids");
  const auto numbers = integers("nodes_nodeids");
  const auto features = integers("nodes_featureids");
  const auto if_true = integers("nodes_truenodeids");
  const auto if_false = integers("nodes_falsenodeids");
  const auto thresholds = column_of<double>(attributes, "nodes_values", modes.size());
  const auto nan_is_true = nan_flags(attributes, modes.size());

  Forest forest;
  NodeDirectory directory;
  std::map<int64_t, int32_t> roots;
  int32_t branches = 0;
  int32_t leaves = 0;
  for (size_t i = 0; i < modes.size(); ++i) {
    const int32_t link = modes[i] == kLeaf ? ~leaves++ : branches++;
    directory.add(trees[i], numbers[i], link);
    if ((i == 0 || trees[i] != trees[i - 1]) && roots.try_emplace(trees[i], link).second) forest.roots.push_back(link);
  }
  directory.seal();
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] == kLeaf) continue;
    const auto* test = std::ranges::find(kTests, modes[i]);
    if (test == kTests.end()) fail_graph("nodes_modes holds {}, which is no mode.", in_quotes(modes[i]));
    forest.branches.push_back({thresholds[i], checked_index(features[i], INT32_MAX, "the feature"),
                               directory.link_of(trees[i], if_true[i]), directory.link_of(trees[i], if_false[i]),
                               static_cast<Test>(test - kTests.begin()), nan_is_true[i] != 0});
  }
  forest.leaf_starts.resize(static_cast<size_t>(leaves) + 1);
  read_numbered_votes(forest, attributes, vote_prefix, directory, targets);
  finish_forest(forest);
  return forest;
}

Forest Forest::from_linked_nodes(const Attributes& attributes, int64_t targets) {
  Forest forest;
  const auto weights = column_of<double>(attributes, "leaf_weights");
  for (const int64_t target : column_of<int64_t>(attributes, "leaf_targetids", weights.size())) {
    forest.votes.push_back(
        {checked_index(target, static_cast<size_t>(targets), "the target"), weights[forest.votes.size()]});
    forest.leaf_starts.push_back(forest.votes.size());
  }

  const auto thresholds = column_of<double>(attributes, "nodes_splits");
  const size_t count = thresholds.size();
  const auto links = [&](const std::string& side) {
    const auto is_leaf = column_of<int64_t>(attributes, "nodes_" + side + "leafs", count);
    std::vector<int32_t> all;
    for (const int64_t index : column_of<int64_t>(attributes, "nodes_" + side + "nodeids", count)) {
      all.push_back(is_leaf[all.size()] != 0 ? ~checked_index(index, weights.size(), "the leaf")
                                             : checked_index(index, count, "the node"));
    }
    return all;
  };
  const std::vector<int32_t> if_true = links("true");
  const std::vector<int32_t> if_false = links("false");
  const auto modes = column_of<int64_t>(attributes, "nodes_modes", count);
  const auto features = column_of<int64_t>(attributes, "nodes_featureids", count);
  const auto nan_is_true = nan_flags(attributes, count);
  const auto members =
      attributes.has("membership_values") ? column_of<double>(attributes, "membership_values") : std::vector<double>();
  auto member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    Branch& branch = forest.branches.emplace_back(
        Branch{thresholds[i], checked_index(features[i], INT32_MAX, "the feature"), if_true[i], if_false[i],
               static_cast<Test>(checked_index(modes[i], 7, "the mode")), nan_is_true[i] != 0});
    if (branch.test != Test::Member) continue;
    if (member == members.end())
      fail_graph("membership_values has fewer sets than there are nodes that test membership.");
    const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
    branch.threshold = static_cast<double>(forest.sets.size());
    std::ranges::sort(forest.sets.emplace_back(member, end));
    member = end != members.end() ? end + 1 : end;
  }
  for (const int64_t root : column_of<int64_t>(attributes, "tree_roots"))
    forest.roots.push_back(checked_index(root, count, "the root"));
  finish_forest(forest);
  return forest;
}

}  // namespace loadstone
