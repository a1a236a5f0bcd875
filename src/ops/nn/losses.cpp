#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

class NegativeLogLikelihood final : public Operator {
 public:
  explicit NegativeLogLikelihood(const Node& node)
      : summary_(node.attributes.choice<Summary>("reduction", {"mean", "sum", "none"})) {
    if (node.attributes.has("ignore_index")) ignored_ = node.attributes.get<int64_t>("ignore_index");
  }

  void prepare(Planning& plan) const override {
    require_rank_at_least(plan.input(0, kFloats), "the scores", 2);
    const Shape& scores = plan.input(0).shape();
    const Shape targets = joined({scores[0]}, scores.slice(2, scores.rank()));
    require_shape(plan.input(1, kIndexTypes), "the target", targets);
    if (plan.has_input(2)) require_shape(plan.input_like_first(2), "the weights", {scores[1]});
    plan.set_output(0, plan.input(0).type(), summary_ == Summary::None ? targets : Shape{});
  }

  void run(Context& context) const override {
    const Lines lines(context.input(0).shape(), 1);
    dispatch_float(context.input(0).type(), [&]<class T>() {
      T* output = context.output(0).data<T>();
      double total = 0;
      double total_weight = 0;
      for (int64_t line = 0; line < lines.count; ++line) {
        const int64_t target = index_at(context.input(1), line);
        T loss = 0;
        if (target != ignored_) {
          if (target < 0 || target >= lines.length)
            fail_argument("the target {} is out of range: there are {} classes.", target, lines.length);
          const T weight = context.has_input(2) ? context.input(2).data<T>()[target] : 1;
          total += loss = -context.input(0).data<T>()[lines.start(line) + target * lines.step] * weight;
          total_weight += weight;
        }
        if (summary_ == Summary::None) output[line] = loss;
      }
      if (summary_ != Summary::None) *output = static_cast<T>(summary_ == Summary::Mean ? total / total_weight : total);
    });
  }

 private:
  enum class Summary { Mean, Sum, None };

  Summary summary_;
  std::optional<int64_t> ignored_;
};

void expand_cross_entropy(Expansion& e) {
  Variable* logarithms = e("LogSoftmax", {e.input(0)}, {{"axis", 1}});
  e.give(e("NegativeLogLikelihoodLoss", {logarithms, e.input(1), e.input(2)}, e.attributes()));
  e.give(1, logarithms);
}

}  // namespace

void register_losses(Registry& registry) {
  registry.add<NegativeLogLikelihood>("NegativeLogLikelihoodLoss")
      .since(12)
      .inputs(2, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"ignore_index", "reduction"});
  registry.expand("SoftmaxCrossEntropyLoss", expand_cross_entropy)
      .since(12)
      .inputs(2, 3)
      .outputs(1, 2)
      .attributes({"ignore_index", "reduction"});
}

}  // namespace loadstone
