// Linear models and support vector machines. Sums are in double, as in the libraries that train them.
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/ml/predictor.h"
#include "ops/numbers.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

// Rows of coefficients or support vectors, and the function that compares each with a row of features.
class VectorBank {
 public:
  VectorBank() = default;
  VectorBank(const Attributes& attributes, std::string_view name, int64_t count)
      : kernel_(attributes.choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})), count_(count) {
    const std::vector<float> rows = attributes.reals(name);
    if (count < 1 || std::ssize(rows) % count != 0)
      fail_graph("the {} values of \"{}\" do not divide into {} rows.", rows.size(), name, count);
    vectors_.resize(rows.size());
    for (int64_t i = 0; i < std::ssize(rows); ++i) vectors_[i % width() * count + i / width()] = rows[i];
    const std::vector<float> parameters = attributes.reals("kernel_params");
    std::copy_n(parameters.begin(), std::min(parameters.size(), parameters_.size()), parameters_.begin());
  }

  int64_t count() const { return count_; }
  int64_t width() const { return std::ssize(vectors_) / count_; }
  int64_t cost() const { return 2 * std::ssize(vectors_) + 20 * count_; }

  // `results` is [rows][count()].
  void compare(const Tensor& features, int64_t first, int64_t rows, double* results) const {
    const auto [gamma, offset, degree] = parameters_;
    const int64_t size = width();
    Tensor wide(ElementType::Float64, {rows, size});
    convert_quickly(
        Tensor::borrow(features.type(), wide.shape(), features.data() + first * size * size_of(features.type())), wide);
    const double* x = wide.data<double>();
    const std::span values(results, static_cast<size_t>(rows * count_));
    const kernels::TypedTable& table = kernels::typed_table();
    // From a product, the distance between close vectors would cancel.
    (kernel_ == Kernel::Radial ? table.squared_distances : table.product(ElementType::Float64))(
        {x, {size, 1}, vectors_.data(), {count_, 1}, rows, size, count_, results, count_});
    if (kernel_ == Kernel::Linear) return;
    const auto [slope, start] = kernel_ == Kernel::Radial ? std::pair(-gamma, 0.0) : std::pair(gamma, offset);
    for (double& value : values) value = slope * value + start;
    if (kernel_ != Kernel::Polynomial) {
      table.mapping(kernel_ == Kernel::Radial ? kernels::Mapping::Exp : kernels::Mapping::Tanh, ElementType::Float64)(
          results, parameters_.data(), results, rows * count_);
    } else if (degree == 2 || degree == 3) {
      for (double& value : values) value *= degree == 2 ? value : value * value;
    } else {
      for (double& value : values) value = std::pow(value, degree);
    }
  }

  // Calls visit(row, its results). A few rows share each pass over the vectors.
  void for_each_row(const Tensor& features, int64_t first, int64_t rows,
                    FunctionRef<void(int64_t, std::span<const double>)> visit) const {
    const int64_t together = std::min<int64_t>(rows, 30);
    Tensor results(ElementType::Float64, {together, count_});
    for (int64_t row = 0; row < rows; ++row) {
      if (row % together == 0) compare(features, first + row, std::min(together, rows - row), results.data<double>());
      visit(row, {results.data<double>() + row % together * count_, static_cast<size_t>(count_)});
    }
  }

 private:
  enum class Kernel { Linear, Polynomial, Radial, Sigmoid };

  Kernel kernel_ = Kernel::Linear;
  std::vector<double> vectors_;  // [width][count]
  int64_t count_ = 1;
  std::array<double, 3> parameters_{};
};

std::vector<float> list_of_size(const Attributes& attributes, std::string_view name, int64_t size) {
  std::vector<float> values = attributes.reals(name);
  if (std::ssize(values) != size)
    fail_graph("the attribute \"{}\" has {} values, but needs {}.", name, values.size(), size);
  return values;
}

// A classifier of two classes may have one row of coefficients, which gives the second class's margin. Without a
// transform, ONNX Runtime scores the first class as one minus that.
class LinearModel final : public Predictor {
 public:
  LinearModel(const Node& node, bool classifies)
      : Predictor(node, classifies), intercepts_(node.attributes.reals("intercepts")) {
    score_count_ = classifies ? label_count() : node.attributes.bounded("targets", 1, 1);
    const int64_t rows = classifies && score_count_ == 2 && intercepts_.size() == 1 ? 1 : score_count_;
    coefficients_ = {node.attributes, "coefficients", rows};
    if (rows == 1) limit_transform_to_one_score();
    if (!intercepts_.empty()) list_of_size(node.attributes, "intercepts", rows);
    least_features_ = coefficients_.width();
    row_cost_ = coefficients_.cost();
  }

 private:
  void predict(const Block& block) const override {
    const int64_t count = coefficients_.count();
    coefficients_.compare(block.features, block.first, block.count, block.scores);
    // Backwards, since one score may become two.
    for (int64_t row = block.count - 1; row >= 0; --row) {
      double* scores = block.scores + row * score_count_;
      for (int64_t i = 0; i < count; ++i)
        scores[i] = block.scores[row * count + i] + (intercepts_.empty() ? 0 : intercepts_[i]);
      if (coefficients_.count() < score_count_) scores[1] = std::exchange(scores[0], -scores[0]);
    }
    if (block.winners != nullptr) choose_highest(block);
    if (coefficients_.count() == score_count_ || transform_ != Transform::None) return;
    for (int64_t row = 0; row < block.count; ++row) block.scores[2 * row] += 1;
  }

  std::vector<float> intercepts_;
  VectorBank coefficients_;
};

// Without support vectors, the coefficients are the one vector.
class SvmRegressor final : public Predictor {
 public:
  explicit SvmRegressor(const Node& node)
      : Predictor(node, false),
        signs_only_(node.attributes.flag("one_class", false)),
        offset_(list_of_size(node.attributes, "rho", 1)[0]) {
    transform_ = Transform::None;  // ONNX Runtime applies none.
    const int64_t count = node.attributes.bounded("n_supports", 0, 0);
    vectors_ = count > 0 ? VectorBank(node.attributes, "support_vectors", count)
                         : VectorBank({{"coefficients", node.attributes.reals("coefficients")}}, "coefficients", 1);
    weights_ = count > 0 ? list_of_size(node.attributes, "coefficients", count) : std::vector<float>{1};
    least_features_ = vectors_.width();
    row_cost_ = vectors_.cost();
  }

 private:
  void predict(const Block& block) const override {
    vectors_.for_each_row(block.features, block.first, block.count, [&](int64_t row, std::span<const double> likeness) {
      const double sum = offset_ + sum_of_terms(vectors_.count(), [&](int64_t i) { return weights_[i] * likeness[i]; });
      block.scores[row] = !signs_only_ ? sum : sum > 0 ? 1 : -1;
    });
  }

  bool signs_only_;
  double offset_;
  VectorBank vectors_;
  std::vector<float> weights_;
};

// The probabilities of the classes that best explain those of each pair, by the second method of Wu, Lin and Weng
// (2004). It stops where LIBSVM does, so that the results are scikit-learn's. `wins` is [class][other class].
void couple_pairs(const std::vector<double>& wins, int64_t classes, double* probabilities) {
  const auto form = [&](int64_t i, int64_t j) {
    if (i != j) return -wins[i * classes + j] * wins[j * classes + i];
    return sum_of_terms(classes, [&](int64_t other) { return wins[other * classes + i] * wins[other * classes + i]; });
  };
  std::vector<double> slopes(static_cast<size_t>(classes));
  const auto update_slopes = [&] {
    for (int64_t i = 0; i < classes; ++i)
      slopes[i] = sum_of_terms(classes, [&](int64_t j) { return form(i, j) * probabilities[j]; });
    return sum_of_terms(classes, [&](int64_t i) { return slopes[i] * probabilities[i]; });
  };
  std::fill_n(probabilities, classes, 1 / static_cast<double>(classes));
  for (int64_t round = 0; round < std::max<int64_t>(100, classes); ++round) {
    double loss = update_slopes();
    if (std::ranges::all_of(
            slopes, [&](double slope) { return std::fabs(slope - loss) < 0.005 / static_cast<double>(classes); }))
      return;
    for (int64_t i = 0; i < classes; ++i) {
      const double change = (loss - slopes[i]) / form(i, i);
      probabilities[i] += change;
      loss = (loss + change * (change * form(i, i) + 2 * slopes[i])) / ((1 + change) * (1 + change));
      for (int64_t j = 0; j < classes; ++j) {
        slopes[j] = (slopes[j] + change * form(i, j)) / (1 + change);
        probabilities[j] /= 1 + change;
      }
    }
  }
}

// A one-versus-one classifier. Each pair of classes has a decision value, and the class that wins the most pairs is the
// label. The scores are probabilities if the model has Platt scaling, and otherwise the decision values. Without
// support vectors, it is a linear model.
class SvmClassifier final : public Predictor {
 public:
  explicit SvmClassifier(const Node& node) : Predictor(node, true) {
    const Attributes& attributes = node.attributes;
    const int64_t classes = label_count();
    const Shape counts = attributes.integers("vectors_per_class");
    for (const int64_t count : counts) {
      if (count < 0 || count > INT32_MAX || counts.rank() != classes)
        fail_graph("vectors_per_class is {}, but there are {} classes.", counts, classes);
      starts_.push_back(starts_.back() + count);
    }
    score_count_ = classes;
    offsets_ = attributes.reals("rho");
    if (starts_.back() == 0) {
      vectors_ = {{{"coefficients", attributes.reals("coefficients")}}, "coefficients", classes};
      has_negative_coefficient_ = std::ranges::any_of(attributes.reals("coefficients"), [](float c) { return c < 0; });
      if (offsets_.empty()) fail_graph("the attribute \"rho\" is required, but missing.");
    } else {
      const int64_t pairs = classes * (classes - 1) / 2;
      if (pairs == 0) fail_graph("it has only one class.");
      vectors_ = {attributes, "support_vectors", starts_.back()};
      weights_ = list_of_size(attributes, "coefficients", checked_multiply(classes - 1, starts_.back()));
      list_of_size(attributes, "rho", pairs);
      if (!attributes.reals("prob_a").empty())
        curves_ = {list_of_size(attributes, "prob_a", pairs), list_of_size(attributes, "prob_b", pairs)};
      if (curves_[0].empty()) score_count_ = std::max<int64_t>(pairs, 2);
      if (curves_[0].empty() && pairs == 1) {
        pair_total_ = transform_ == Transform::Softmax || transform_ == Transform::SoftmaxZero ? 1 : 0;
        limit_transform_to_one_score();
      }
    }
    least_features_ = vectors_.width();
    row_cost_ = vectors_.cost();
  }

 private:
  void predict(const Block& block) const override {
    vectors_.for_each_row(block.features, block.first, block.count, [&](int64_t row, std::span<const double> likeness) {
      double* scores = block.scores + row * score_count_;
      if (weights_.empty()) {
        std::ranges::transform(likeness, scores, [&](double dot) { return dot + offsets_[0]; });
      } else {
        block.winners[row] = decide_pairs(likeness, scores);
      }
    });
    if (!weights_.empty()) return;
    choose_highest(block);
    if (score_count_ != 2) return;
    // ONNX Runtime takes the second of two classes whenever either score is high enough.
    for (int64_t row = 0; row < block.count; ++row) {
      const double highest = block.scores[2 * row + block.winners[row]];
      if (has_negative_coefficient_ ? highest > 0 : highest >= 0.5) block.winners[row] = 1;
    }
  }

  int64_t decide_pairs(std::span<const double> likeness, double* scores) const {
    const int64_t classes = label_count();
    const bool has_curves = !curves_[0].empty();
    const auto support = [&](int64_t own, int64_t weight_row) {
      const float* weights = weights_.data() + weight_row * vectors_.count() + starts_[own];
      return sum_of_terms(starts_[own + 1] - starts_[own],
                          [&](int64_t i) { return weights[i] * likeness[starts_[own] + i]; });
    };
    std::vector<int64_t> votes(static_cast<size_t>(classes));
    std::vector<double> wins(has_curves ? votes.size() * votes.size() : 0);
    for (int64_t i = 0, pair = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j, ++pair) {
        const double decision = support(i, j - 1) + support(j, i) + offsets_[pair];
        ++votes[decision > 0 ? i : j];
        if (has_curves) {
          wins[i * classes + j] =
              std::clamp(1 / (1 + std::exp(decision * curves_[0][pair] + curves_[1][pair])), 1e-7, 1 - 1e-7);
          wins[j * classes + i] = 1 - wins[i * classes + j];
        } else {
          scores[pair] = decision;
        }
      }
    }
    if (has_curves) couple_pairs(wins, classes, scores);
    if (!has_curves && classes == 2) scores[1] = std::exchange(scores[0], pair_total_ - scores[0]);
    return std::ranges::max_element(votes) - votes.begin();
  }

  std::vector<int64_t> starts_ = {0};  // The index of each class's first support vector.
  VectorBank vectors_;
  std::vector<float> weights_;
  std::vector<float> offsets_;
  bool has_negative_coefficient_ = false;
  double pair_total_ = 0;                     // The sum of the two scores, when there is only one decision value.
  std::array<std::vector<float>, 2> curves_;  // Platt's slope and offset for each pair.
};

}  // namespace

void register_linear_models(Registry& registry) {
  registry.add<LinearModel>("ai.onnx.ml.LinearClassifier", true)
      .outputs(2)
      .attributes(
          {"classlabels_ints", "classlabels_strings", "coefficients", "intercepts", "multi_class", "post_transform"});
  registry.add<LinearModel>("ai.onnx.ml.LinearRegressor", false)
      .attributes({"coefficients", "intercepts", "post_transform", "targets"});
  registry.add<SvmClassifier>("ai.onnx.ml.SVMClassifier")
      .outputs(2)
      .attributes({"classlabels_ints", "classlabels_strings", "coefficients", "kernel_params", "kernel_type",
                   "post_transform", "prob_a", "prob_b", "rho", "support_vectors", "vectors_per_class"});
  registry.add<SvmRegressor>("ai.onnx.ml.SVMRegressor")
      .attributes({"coefficients", "kernel_params", "kernel_type", "n_supports", "one_class", "post_transform", "rho",
                   "support_vectors"});
}

}  // namespace loadstone
