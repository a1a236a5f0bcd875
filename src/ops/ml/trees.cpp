#include <cmath>

#include "ops/families.h"
#include "ops/ml/flat_forest.h"
#include "ops/ml/key_index.h"
#include "ops/ml/predictor.h"
#include "ops/numbers.h"

namespace loadstone {
namespace {

// A score of -0.0 means that no tree has voted for it. Adding any weight changes it, because weights of -0.0 are
// replaced by +0.0 at load.
constexpr double kNoVote = -0.0;

bool has_vote(double score) { return score != 0 || !std::signbit(score); }

class TreeEnsemble final : public Predictor {
 public:
  TreeEnsemble(const Node& node, bool classifies) : Predictor(node, classifies) {
    const Attributes& attributes = node.attributes;
    score_count_ = classifies ? label_count() : attributes.bounded("n_targets", std::nullopt, 1);
    if (node.op_type == "TreeEnsemble") {
      forest_ = Forest::from_linked_nodes(attributes, score_count_);
      aggregate_ = static_cast<Forest::Aggregate>(attributes.bounded("aggregate_function", 1, 0, 3));
      scores_have_input_type_ = true;
    } else {
      forest_ = Forest::from_numbered_nodes(attributes, classifies ? "class_" : "target_", score_count_);
      if (attributes.has("aggregate_function"))
        aggregate_ = attributes.choice<Forest::Aggregate>("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"});
    }
    if (attributes.has("base_values") || attributes.has("base_values_as_tensor")) {
      base_ = one_list_of(attributes, {"base_values", "base_values_as_tensor"}).cast(ElementType::Float64);
    }
    if (base_.size() > 1 && base_.size() != score_count_)
      fail_graph("it has {} base values for {} scores.", base_.size(), score_count_);
    for (Forest::Vote& vote : forest_.votes) vote.weight += 0.0;
    if (score_count_ == 1) limit_transform_to_one_score();
    if (classifies && score_count_ == 2) recognize_single_score();
    adds_shares_ = classifies && transform_ == Transform::None && forest_.roots.size() > 1 && !has_negative_vote();
    const auto is_apart = [](size_t start, size_t next) { return next != start + 1; };
    if (has_one_target() && std::ranges::adjacent_find(forest_.leaf_starts, is_apart) == forest_.leaf_starts.end())
      only_target_ = forest_.votes[0].target;
    flat_ = FlatForest::of(forest_);
    least_features_ = forest_.feature_count;
    takes_more_features_ = true;
    row_cost_ = 40 * std::ssize(forest_.roots) + score_count_;
  }

 private:
  bool has_negative_vote() const {
    return std::ranges::any_of(forest_.votes, [](const Forest::Vote& vote) { return vote.weight < 0; });
  }

  bool has_one_target() const {
    const auto differ = [](const Forest::Vote& a, const Forest::Vote& b) { return a.target != b.target; };
    return !forest_.votes.empty() && std::ranges::adjacent_find(forest_.votes, differ) == forest_.votes.end();
  }

  // A classifier of two classes may score only the second, whichever class its votes name. That score is a
  // probability if nothing can make it negative and LOGISTIC does not follow, and otherwise a margin.
  void recognize_single_score() {
    if (!has_one_target()) return;
    if (base_.size() == 2) base_ = Tensor::of<double>({1}, {base_.data<double>()[forest_.votes[0].target]});
    scores_both_ = forest_.votes[0].target == 0;
    if (scores_both_) limit_transform_to_one_score();
    pair_total_ = transform_ != Transform::Logistic && !has_negative_vote() ? 1 : 0;
    for (Forest::Vote& vote : forest_.votes) vote.target = 1;
  }

  // Calls reach(row, leaves) for a few trees at a time. Every row sees the trees in order, so that its sum does not
  // depend on the batch.
  template <class Reach>
  void walk_trees(const Block& block, const Reach& reach) const {
    const int64_t width = block.features.shape()[1];
    const int64_t trees = std::ssize(forest_.roots);
    if (!flat_ || block.features.type() != ElementType::Float32) {
      return dispatch_float(block.features.type(), [&]<class T>() {
        for (const int32_t root : forest_.roots) {
          for (int64_t row = 0; row < block.count; ++row) {
            const auto leaf =
                static_cast<uint32_t>(forest_.leaf_of(root, block.features.data<T>() + (block.first + row) * width));
            reach(row, std::span(&leaf, 1));
          }
        }
      });
    }
    // A group of trees stays in the L1 cache while all the rows pass through it. The last tree is repeated to fill the
    // last group.
    constexpr int kWalks = FlatForest::kWalks;
    for (int64_t first = 0; first < trees; first += kWalks) {
      const int64_t count = std::min<int64_t>(kWalks, trees - first);
      for (int64_t row = 0; row < block.count; ++row) {
        std::array<uint32_t, kWalks> places;
        for (int i = 0; i < kWalks; ++i) places[i] = static_cast<uint32_t>(std::min(first + i, trees - 1));
        flat_->walk(block.features.data<float>() + (block.first + row) * width, places);
        reach(row, std::span<const uint32_t>(places.data(), static_cast<size_t>(count)));
      }
    }
  }

  void score(const Block& block) const {
    using Aggregate = Forest::Aggregate;
    const std::span scores(block.scores, static_cast<size_t>(block.count * score_count_));
    const auto count_votes = [&](const auto& combine) {
      walk_trees(block, [&](int64_t row, std::span<const uint32_t> leaves) {
        if (only_target_) {
          double total = scores[row * score_count_ + *only_target_];
          for (const uint32_t leaf : leaves) total = combine(total, forest_.votes[leaf].weight);
          scores[row * score_count_ + *only_target_] = total;
          return;
        }
        for (const uint32_t leaf : leaves) {
          for (size_t i = forest_.leaf_starts[leaf]; i < forest_.leaf_starts[leaf + 1]; ++i) {
            double& total = scores[row * score_count_ + forest_.votes[i].target];
            total = combine(total, forest_.votes[i].weight);
          }
        }
      });
    };
    if (aggregate_ == Aggregate::Min || aggregate_ == Aggregate::Max) {
      std::ranges::fill(scores, NAN);
      count_votes([&](double a, double b) { return aggregate_ == Aggregate::Min ? std::fmin(a, b) : std::fmax(a, b); });
      std::ranges::replace_if(scores, [](double total) { return std::isnan(total); }, kNoVote);
      return;
    }
    std::ranges::fill(scores, kNoVote);
    count_votes(std::plus());
    if (aggregate_ != Aggregate::Average || forest_.roots.empty()) return;
    for (double& total : scores) total /= static_cast<double>(forest_.roots.size());
  }

  void predict(const Block& block) const override {
    score(block);
    for (int64_t row = 0; row < block.count; ++row) {
      const std::span scores(block.scores + row * score_count_, static_cast<size_t>(score_count_));
      // As in ONNX Runtime, one of several targets gets its base value only with a vote.
      const bool needs_vote = block.winners == nullptr && score_count_ > 1;
      for (int64_t i = 0; i < base_.size(); ++i) {
        if (!needs_vote || has_vote(scores[i])) scores[pair_total_ ? 1 : i] += base_.data<double>()[i] + 0.0;
      }
      if (block.winners != nullptr) block.winners[row] = pair_total_ ? complete_pair(scores) : winner_of(scores);
      for (double& total : scores) total += 0.0;
    }
  }

  // Derives the first score from the second, and returns the winner. The weights were rounded to float32, so a tie sums
  // to exactly one half only after the sum is rounded too.
  int64_t complete_pair(std::span<double> scores) const {
    scores[1] = static_cast<float>(scores[1]);
    const double first = pair_total_.value_or(0) - scores[1];
    scores[0] = scores_both_ ? first : 0;
    return scores[1] > first ? 1 : 0;
  }

  // Returns the first class with the highest score in float32. As in ONNX Runtime, with three or more classes, a class
  // without any vote cannot win.
  int64_t winner_of(std::span<double> scores) const {
    if (adds_shares_) {
      // Scores that differ only by the rounding of their weights were a tie in the library that trained the model.
      const double highest = std::ranges::max(scores);
      std::ranges::replace_if(scores, [&](double total) { return total > highest * (1 - 0x1p-23); }, highest);
    }
    const auto rank = [&](double total) {
      return scores.size() == 2 || has_vote(total) ? static_cast<float>(total) : -INFINITY;
    };
    return std::ranges::max_element(scores, {}, rank) - scores.begin();
  }

  Forest forest_;
  std::optional<FlatForest> flat_;
  std::optional<int64_t> only_target_;  // This is set if each leaf has one vote, and all votes are for this target.
  Forest::Aggregate aggregate_ = Forest::Aggregate::Sum;
  Tensor base_;
  std::optional<double> pair_total_;  // What the two scores add up to, if only the second is computed.
  bool adds_shares_ = false;          // Whether each tree adds its share of the probabilities, as in a random forest.
  bool scores_both_ = true;           // ONNX Runtime derives the first score only from votes that name the first class.
};

}  // namespace

void register_trees(Registry& registry) {
  registry.add<TreeEnsemble>("ai.onnx.ml.TreeEnsemble", false)
      .since(5)
      .attributes({"aggregate_function", "leaf_targetids", "leaf_weights", "membership_values", "n_targets",
                   "nodes_falseleafs", "nodes_falsenodeids", "nodes_featureids", "nodes_hitrates",
                   "nodes_missing_value_tracks_true", "nodes_modes", "nodes_splits", "nodes_trueleafs",
                   "nodes_truenodeids", "post_transform", "tree_roots"});
  const auto with_numbered_nodes = [&](std::string_view name, bool classifies) -> OperatorDefinition& {
    return registry.add<TreeEnsemble>(name, classifies)
        .attributes({"base_values", "base_values_as_tensor", "nodes_falsenodeids", "nodes_featureids", "nodes_hitrates",
                     "nodes_hitrates_as_tensor", "nodes_missing_value_tracks_true", "nodes_modes", "nodes_nodeids",
                     "nodes_treeids", "nodes_truenodeids", "nodes_values", "nodes_values_as_tensor", "post_transform"});
  };
  with_numbered_nodes("ai.onnx.ml.TreeEnsembleRegressor", false)
      .attributes({"aggregate_function", "n_targets", "target_ids", "target_nodeids", "target_treeids",
                   "target_weights", "target_weights_as_tensor"});
  with_numbered_nodes("ai.onnx.ml.TreeEnsembleClassifier", true)
      .outputs(2)
      .attributes({"class_ids", "class_nodeids", "class_treeids", "class_weights", "class_weights_as_tensor",
                   "classlabels_int64s", "classlabels_strings"});
}

}  // namespace loadstone
