// Operators that make a tensor from attributes and scalars.
#include <cmath>

#include "base/convert.h"
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// As in ORT, a lone attribute is the value whatever its name, and others may stand beside one that is named as a value.
void turn_into_constant(Graph& graph, Node& node) {
  Attributes::Entries entries = node.attributes.entries();
  const auto is_value = [](const auto& entry) {
    return entry.first.starts_with("value") || entry.first == "sparse_value";
  };
  if (std::ranges::any_of(entries, is_value)) std::erase_if(entries, std::not_fn(is_value));
  if (entries.size() != 1) fail_graph("it has {} attributes, but must have exactly one, its value.", entries.size());
  const auto& [name, value] = *entries.begin();
  const auto* weight = std::get_if<ConstantHandle>(&value);
  node.outputs[0]->constant = weight != nullptr ? *weight : make_constant(node.attributes.tensor(name));
  graph.remove(node);
}

class ConstantOfShape final : public Operator {
 public:
  explicit ConstantOfShape(const Node& node)
      : value_(node.attributes.has("value") ? node.attributes.get<ConstantHandle>("value")->tensor()
                                            : Tensor::of<float>({}, {0})) {
    require_one_element(value_, "the attribute \"value\"");
  }

  void prepare(Planning& plan) const override { plan.set_output(0, value_.type(), plan.integers(0)); }
  void run(Context& context) const override { fill_with(context.threads(), value_, context.output(0)); }

 private:
  Tensor value_;
};

class Range final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    const ElementType type = plan.input(0, kFloats | kIndexTypes | TypeSet{ElementType::Int16}).type();
    for (int i = 0; i < 3; ++i) require_one_element(plan.input_like_first(i), "each input");
    plan.set_output(0, type, {kFloats.has(type) ? count<double>(plan) : count<int64_t>(plan)});
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    dispatch<float, double, int32_t, int64_t>(output.type(), [&]<class T>() {
      const T start = *context.input(0).data<T>();
      const T delta = *context.input(2).data<T>();
      T* y = output.data<T>();
      for (int64_t i = 0, count = output.size(); i < count; ++i)
        y[i] = wrapping_add(start, wrapping_multiply(static_cast<T>(i), delta));
    });
  }

 private:
  template <class T>
  static int64_t count(const Planning& plan) {
    const auto scalar = [&](int index) {
      return std::is_integral_v<T> ? static_cast<T>(plan.integer(index, "each input"))
                                   : static_cast<T>(plan.real(index, "each input"));
    };
    const T start = scalar(0);
    const T limit = scalar(1);
    const T delta = scalar(2);
    if (delta == 0) fail_argument("delta is 0, so the range would never end.");
    if (delta > 0 ? limit <= start : limit >= start) return 0;
    if constexpr (std::is_integral_v<T>) {
      const uint64_t distance = delta > 0 ? wrapping(limit) - wrapping(start) : wrapping(start) - wrapping(limit);
      return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / wrapping(wrapping_abs(delta)) + 1, INT64_MAX));
    } else {
      return convert_number<int64_t>(std::ceil((limit - start) / delta));
    }
  }
};

}  // namespace

void register_generators(Registry& registry) {
  registry.declare("Constant").inputs(0).other_attributes(OtherAttributes::Kept).lowered_by(turn_into_constant);
  registry.add<ConstantOfShape>("ConstantOfShape").since(9).plans_with({0}).attributes({"value"});
  registry.add<Range>("Range")
      .since(11)
      .inputs(3)
      .plans_with({0, 1, 2})
      .widens(kNarrowNumbers)
      .attributes({"stash_type"});
}

}  // namespace loadstone
