#include "ops/ml/predictor.h"

#include <cmath>
#include <numbers>

#include "base/convert.h"
#include "ops/ml/key_index.h"
#include "ops/scratch.h"
#include "ops/shapes.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

// The inverse of the normal distribution, by Newton's method on the logarithm of its lower tail, which is concave.
double probit(double probability) {
  const double tail = std::min(probability, 1 - probability);
  if (!(tail > 0)) return tail == 0 ? std::copysign(HUGE_VAL, probability - 0.5) : NAN;
  double x = -std::sqrt(-2 * std::log(2 * tail));
  for (int step = 0; step < 6; ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    x -= std::log(below / tail) * below * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
  }
  return probability < 0.5 ? x : -x;
}

struct Predictions {
  Tensor features, scores, winners;

  Predictions(Scratch& scratch, const Tensor& input, int64_t score_count) {
    const Shape shape = input.rank() == 2 ? input.shape() : Shape{1, input.size()};
    const bool is_real = input.type() == ElementType::Float32 || input.type() == ElementType::Float64;
    features = is_real ? Tensor::borrow(input.type(), shape, input.data()) : scratch.take(ElementType::Float32, shape);
    scores = scratch.take(ElementType::Float64, {shape[0], score_count});
    winners = scratch.take(ElementType::Int64, {shape[0]});
  }
};

}  // namespace

Predictor::Predictor(const Node& node, bool classifies) : classifies_(classifies) {
  transform_ = node.op_type == "TreeEnsemble"
                   ? static_cast<Transform>(node.attributes.bounded("post_transform", 0, 0, 4))
                   : node.attributes.choice<Transform>("post_transform",
                                                       {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  if (!classifies) return;
  labels_ = one_list_of(
      node.attributes,
      {"classlabels_strings", node.op_type == "TreeEnsembleClassifier" ? "classlabels_int64s" : "classlabels_ints"});
  if (labels_.size() == 0 || !(kStrings | kIndexTypes).has(labels_.type()))
    fail_graph("its class labels are {}, but must be some strings or integers.", labels_);
}

void Predictor::prepare(Planning& plan) const {
  const Tensor& input = plan.input(0, scores_have_input_type_ ? kFloats : kNumbers);
  require_rank(input, "the input", 1, 2);
  if (takes_more_features_ ? input.shape().back() < least_features_ : input.shape().back() != least_features_) {
    fail_argument("the input is {}, but the model needs {} features in each row.", input, least_features_);
  }
  Scratch scratch;
  const Predictions predictions(scratch, input, score_count_);
  scratch.reserve_in(plan);
  if (classifies_) plan.set_output(0, labels_.type(), predictions.winners.shape());
  plan.set_output(classifies_ ? 1 : 0, scores_have_input_type_ ? input.type() : ElementType::Float32,
                  predictions.scores.shape());
}

void Predictor::run(Context& context) const {
  // A block has enough rows to amortize loading a tree into the cache, and few enough that their features stay there.
  constexpr int64_t kBlockRows = 128;
  Scratch scratch(context);
  Predictions all(scratch, context.input(0), score_count_);
  convert(context.input(0), all.features);
  context.threads().for_ranges(all.winners.size(), row_cost_, [&](int64_t first, int64_t last) {
    for (; first < last; first += kBlockRows) {
      context.threads().throw_if_cancelled();  // The cost leaves out how deep trees are, and how slowly SVMs converge.
      const Block block = {all.features, first, std::min(kBlockRows, last - first),
                           all.scores.data<double>() + first * score_count_,
                           classifies_ ? all.winners.data<int64_t>() + first : nullptr};
      predict(block);
      for (int64_t row = 0; row < block.count; ++row)
        transform({block.scores + row * score_count_, static_cast<size_t>(score_count_)});
    }
  });
  if (classifies_) take(context.threads(), labels_, 0, all.winners, context.output(0));
  convert(all.scores, context.output(classifies_ ? 1 : 0));
}

void Predictor::choose_highest(const Block& block) const {
  for (int64_t row = 0; row < block.count; ++row) {
    const double* scores = block.scores + row * score_count_;
    block.winners[row] =
        std::ranges::max_element(scores, scores + score_count_, {}, convert_number<float, double>) - scores;
  }
}

void Predictor::limit_transform_to_one_score() {
  if (transform_ != Transform::Probit && (transform_ != Transform::Logistic || !classifies_))
    transform_ = Transform::None;
}

void Predictor::transform(std::span<double> scores) const {
  if (transform_ == Transform::None) return;
  if (transform_ == Transform::Logistic || transform_ == Transform::Probit) {
    for (double& score : scores) score = transform_ == Transform::Probit ? probit(score) : 1 / (1 + std::exp(-score));
    return;
  }
  // SOFTMAX_ZERO leaves the scores of 0 out.
  const auto counts = [&](double score) { return transform_ != Transform::SoftmaxZero || !(std::fabs(score) <= 1e-7); };
  double largest = -HUGE_VAL;
  for (const double score : scores) largest = counts(score) ? std::max(largest, score) : largest;
  double total = 0;
  for (double& score : scores) total += score = counts(score) ? std::exp(score - largest) : 0;
  for (double& score : scores) score = total != 0 ? score / total : 1 / static_cast<double>(scores.size());
}

}  // namespace loadstone
