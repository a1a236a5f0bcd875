// What the classifiers and regressors of ai.onnx.ml share.
#pragma once

#include <span>

#include "ops/operator.h"

namespace loadstone {

// Turns each row of features into scores, and for a classifier also a label.
class Predictor : public Operator {
 public:
  void prepare(Planning& plan) const final;
  void run(Context& context) const final;

 protected:
  enum class Transform { None, Softmax, Logistic, SoftmaxZero, Probit };

  // A block of rows. Features other than float64 are read as float32, as the training libraries do.
  struct Block {
    const Tensor& features;
    int64_t first;
    int64_t count;
    double* scores;    // [count][score_count_]
    int64_t* winners;  // Positions among the labels. Null for a regressor.
  };

  Predictor(const Node& node, bool classifies);

  virtual void predict(const Block& block) const = 0;

  int64_t label_count() const { return labels_.size(); }
  // Sets each row's winner to the first class with the highest score. Scores are compared in float32, as the caller
  // sees them.
  void choose_highest(const Block& block) const;
  // Call this for a model that computes one score. ONNX Runtime then skips a softmax, and for a regressor also
  // LOGISTIC.
  void limit_transform_to_one_score();

  Transform transform_;
  int64_t least_features_ = 0;
  bool takes_more_features_ = false;
  int64_t score_count_ = 1;
  int64_t row_cost_ = 1;
  bool scores_have_input_type_ = false;

 private:
  void transform(std::span<double> scores) const;

  bool classifies_;
  Tensor labels_;
};

}  // namespace loadstone
