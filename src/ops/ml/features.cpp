// Operators that scale, fill and arrange features.
#include <cmath>

#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/ml/key_index.h"
#include "ops/numbers.h"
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
    dispatch_number(context.input(0).type(), [&]<class T>() {
      for (int64_t start = 0; start < context.input(0).size(); start += width) {
        const T* row = context.input(0).data<T>() + start;
        double norm = norm_ == Norm::Max ? -HUGE_VAL : 0;
        for (int64_t i = 0; i < width; ++i) {
          const auto x = static_cast<double>(row[i]);
          norm = norm_ == Norm::Max ? std::max(norm, x) : norm + (norm_ == Norm::L1 ? std::fabs(x) : x * x);
        }
        if (norm_ == Norm::L2) norm = std::sqrt(norm);
        for (int64_t i = 0; i < width; ++i) {
          context.output(0).data<float>()[start + i] =
              static_cast<float>(static_cast<double>(row[i]) / (norm != 0 ? norm : 1));
        }
      }
    });
  }

 private:
  enum class Norm { Max, L1, L2 };

  Norm norm_;
};

void expand_scaler(Expansion& e) {
  const std::vector<float> offsets = e.attributes().reals("offset");
  const std::vector<float> scales = e.attributes().reals("scale");
  Variable* x = e.cast(e.input(0), ElementType::Float32);
  if (!offsets.empty()) x = e("Sub", {x, e.floats(offsets)});
  e.give(scales.empty() ? x : e("Mul", {x, e.floats(scales)}));
}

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
  e.give(e("Where", {missing, e("CastLike", {e.constant(values), x}), x}));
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
  registry.add<Normalizer>("ai.onnx.ml.Normalizer").widens(kNarrowNumbers);
  registry.expand("ai.onnx.ml.Scaler", expand_scaler);
  registry.expand("ai.onnx.ml.Binarizer", expand_binarizer);
  registry.expand("ai.onnx.ml.Imputer", expand_imputer);
  registry.expand("ai.onnx.ml.ArrayFeatureExtractor", expand_feature_extractor).inputs(2);
  registry.expand("ai.onnx.ml.FeatureVectorizer", expand_feature_vectorizer).inputs(1, CountRange::kMany);
}

}  // namespace loadstone
