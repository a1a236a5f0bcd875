#include "ops/families.h"
#include "ops/ml/forest.h"
#include "ops/ml/key_index.h"
#include "ops/ml/predictor.h"

namespace loadstone {
namespace {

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
    if (classifies && score_count_ == 2) recognize_single_score();
    least_features_ = forest_.feature_count;
    takes_more_features_ = true;
    row_cost_ = 40 * std::ssize(forest_.roots) + score_count_;
  }

 private:
  // A classifier of two classes may score only the second, whichever class its votes name. That score is a
  // probability if nothing can make it negative and no transform follows, and otherwise a margin.
  void recognize_single_score() {
    const auto differ = [](const Forest::Vote& a, const Forest::Vote& b) { return a.target != b.target; };
    if (std::ranges::adjacent_find(forest_.votes, differ) != forest_.votes.end() || forest_.votes.empty()) return;
    if (base_.size() == 2) base_ = Tensor::of<double>({1}, {base_.data<double>()[forest_.votes[0].target]});
    const bool is_probability =
        (transform_ == Transform::None || transform_ == Transform::Probit) &&
        std::ranges::all_of(forest_.votes, [](const Forest::Vote& vote) { return vote.weight >= 0; });
    pair_total_ = is_probability ? 1 : 0;
    for (Forest::Vote& vote : forest_.votes) vote.target = 1;
  }

  void predict(const Block& block) const override {
    forest_.score(block.features, block.first, block.count, aggregate_, score_count_, block.scores);
    for (double* row = block.scores; row != block.scores + block.count * score_count_; row += score_count_) {
      for (int64_t i = 0; i < base_.size(); ++i) row[pair_total_ ? 1 : i] += base_.data<double>()[i];
      if (pair_total_) row[0] = *pair_total_ - row[1];
    }
    if (block.winners != nullptr) choose_highest(block);
  }

  Forest forest_;
  Forest::Aggregate aggregate_ = Forest::Aggregate::Sum;
  Tensor base_;
  std::optional<double> pair_total_;  // What the two scores add up to, if only the second is computed.
};

}  // namespace

void register_trees(Registry& registry) {
  registry.add<TreeEnsemble>("ai.onnx.ml.TreeEnsemble", false).since(5);
  registry.add<TreeEnsemble>("ai.onnx.ml.TreeEnsembleRegressor", false);
  registry.add<TreeEnsemble>("ai.onnx.ml.TreeEnsembleClassifier", true).outputs(2);
}

}  // namespace loadstone
