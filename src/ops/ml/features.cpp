// Operators that scale, fill and arrange features.
#include <cmath>

#include "kernels/typed_table.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/ml/key_index.h"
#include "ops/numbers.h"
#include "ops/p_norm.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// A row whose norm is 0 stays as it is. MAX divides by the largest value, not the largest magnitude.
class Normalizer final : public Operator {
 public:
  explicit Normalizer(const Node& node) : norm_(node.attributes.choice<Norm>("norm", {"MAX", "L1", "L2"})) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kNumbers), "the input", 1, 2);
    plan.set_output(0, ElementType::Float32, plan.input(0).shape());
  }

  void run(Context& context) const override {
    const int64_t width = context.input(0).shape().back();
    const kernels::TotalLoop total = kernels::typed_table().total(
        norm_ == Norm::L1 ? kernels::Total::Magnitudes : kernels::Total::Squares, ElementType::Float32);
    dispatch_number(context.input(0).type(), [&]<class T>() {
      for (int64_t start = 0; start < context.input(0).size(); start += width) {
        const T* row = context.input(0).data<T>() + start;
        const auto for_each = [&](const auto& visit) {
          for (int64_t i = 0; i < width; ++i) visit(static_cast<double>(row[i]));
        };
        double norm = -HUGE_VAL;
        if (norm_ == Norm::Max) {
          for_each([&](double x) { norm = std::max(norm, x); });
        } else if (std::is_same_v<T, float>) {
          total({row, 1, width, width, 1}, &norm);
          if (norm_ == Norm::L2) norm = std::sqrt(norm);
        } else {
          norm = p_norm(norm_ == Norm::L1 ? 1 : 2, for_each);
        }
        if (norm == 0) norm = 1;
        float* y = context.output(0).data<float>() + start;
        // Only the reciprocal of a float64 can be out of range.
        for (int64_t i = 0; i < width; ++i) {
          const auto x = static_cast<double>(row[i]);
          y[i] = static_cast<float>(std::is_same_v<T, double> ? x / norm : x * (1 / norm));
        }
      }
    });
  }

 private:
  enum class Norm { Max, L1, L2 };

  Norm norm_;
};

// (x - offset) x scale, with one of each for every feature or for all. Only float64 is computed in float64.
class Scaler final : public Operator {
 public:
  explicit Scaler(const Node& node)
      : offsets_(node.attributes.get_or("offset", std::vector<float>{0})),
        scales_(node.attributes.get_or("scale", std::vector<float>{1})) {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, kNumbers);
    require_rank_at_least(input, "the input", 1);
    for (const int64_t count : {std::ssize(offsets_), std::ssize(scales_)}) {
      if (count != 1 && count != input.shape().back())
        fail_argument("the input is {}, but the model needs {} features in each row.", input, count);
    }
    plan.set_output(0, ElementType::Float32, input.shape());
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const int64_t width = input.shape().back();
    dispatch_number(input.type(), [&]<class T>() {
      using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
      for (int64_t start = 0; start < input.size(); start += width) {
        for (int64_t i = 0; i < width; ++i) {
          const Real centred = static_cast<Real>(input.data<T>()[start + i]) - offsets_[offsets_.size() > 1 ? i : 0];
          context.output(0).data<float>()[start + i] =
              static_cast<float>(centred * scales_[scales_.size() > 1 ? i : 0]);
        }
      }
    });
  }

 private:
  std::vector<float> offsets_;
  std::vector<float> scales_;
};

void expand_binarizer(Expansion& e) {
  Variable* x = e.cast(e.input(0), ElementType::Float64);
  e.give(e("CastLike", {e("Greater", {x, e.like(e.attributes().real("threshold", 0), x)}), e.input(0)}));
}

void expand_imputer(Expansion& e) {
  const Tensor values = one_list_of(e.attributes(), {"imputed_value_floats", "imputed_value_int64s"});
  const float real = e.attributes().real("replaced_value_float", 0);
  Variable* x = e.input(0);
  Variable* missing = nullptr;
  if (values.type() == ElementType::Int64) {
    missing = e("Equal", {x, e("CastLike", {e.integer(e.attributes().integer("replaced_value_int64", 0)), x})});
  } else {
    missing = std::isnan(real) ? e("IsNaN", {x}) : e("Equal", {x, e.like(real, x)});
  }
  // The Reshape refuses more values than there are features.
  e.give(e("Reshape", {e("Where", {missing, e("CastLike", {e.constant(values), x}), x}), e("Shape", {x})},
           {{"allowzero", 1}}));
}

void expand_feature_extractor(Expansion& e) {
  e.give(
      e("Gather", {e("loadstone.AsRows", {e.input(0)}), e("Reshape", {e.input(1), e.integers({-1})})}, {{"axis", -1}}));
}

// Each input is cut or padded with zeros to its stated width.
void expand_feature_vectorizer(Expansion& e) {
  const Shape& widths = e.attributes().get<Shape>("inputdimensions");
  if (widths.rank() != std::ssize(e.node().inputs) || std::ranges::min(widths) < 0) {
    fail_graph("inputdimensions is {}, but must have a width for each of the {} inputs.", widths,
               e.node().inputs.size());
  }
  std::vector<Variable*> parts;
  for (const int64_t width : widths) {
    Variable* rows = e.cast(e("Flatten", {e("loadstone.AsRows", {e.input(parts.size())})}), ElementType::Float32);
    Variable* change = e("Sub", {e.integer(width), e("Shape", {rows}, {{"start", 1}})});
    parts.push_back(e("Pad", {rows, e("Concat", {e.integers({0, 0, 0}), change}, {{"axis", 0}})}));
  }
  e.give(e("Concat", parts, {{"axis", 1}}));
}

}  // namespace

void register_features(Registry& registry) {
  registry.add<Normalizer>("ai.onnx.ml.Normalizer").widens(kNarrowNumbers).attributes({"norm"});
  registry.add<Scaler>("ai.onnx.ml.Scaler").widens(kNarrowNumbers).attributes({"offset", "scale"});
  registry.expand("ai.onnx.ml.Binarizer", expand_binarizer).attributes({"threshold"});
  registry.expand("ai.onnx.ml.Imputer", expand_imputer)
      .attributes({"imputed_value_floats", "imputed_value_int64s", "replaced_value_float", "replaced_value_int64"});
  registry.expand("ai.onnx.ml.ArrayFeatureExtractor", expand_feature_extractor).inputs(2);
  registry.expand("ai.onnx.ml.FeatureVectorizer", expand_feature_vectorizer)
      .inputs(1, CountRange::kMany)
      .attributes({"inputdimensions"});
}

}  // namespace loadstone
