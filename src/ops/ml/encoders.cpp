// Operators that look categories up.
#include "base/copy.h"
#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/ml/key_index.h"
#include "ops/shapes.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

// LabelEncoder and CategoryMapper. Those that pair strings with integers work in both directions.
class Encoder final : public Operator {
 public:
  explicit Encoder(const Node& node) {
    const Attributes& attributes = node.attributes;
    if (node.op_type == "LabelEncoder" && node.opset > 1) {
      // The standard's text takes the last of equal keys, but ONNX Runtime the first.
      add_table(attributes, one_list_of(attributes, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
                one_list_of(attributes, {"values_strings", "values_int64s", "values_floats", "values_tensor"}),
                KeyIndex::Repeated::First);
      return;
    }
    const Tensor strings = one_list_of(attributes, {"classes_strings", "cats_strings"});
    const Tensor integers = node.op_type == "LabelEncoder" ? integer_vector(identity_permutation(strings.size()))
                                                           : one_list_of(attributes, {"cats_int64s"});
    add_table(attributes, strings, integers);
    add_table(attributes, integers, strings);
  }

  void prepare(Planning& plan) const override {
    plan.set_output(0, table_for(plan).values.type(), plan.input(0).shape());
  }

  void run(Context& context) const override {
    const Table& table = table_for(context);
    const std::vector<int64_t> positions = table.keys.positions_of(context.input(0));
    take(context.threads(), table.values, 0,
         Tensor::borrow(ElementType::Int64, {std::ssize(positions)}, positions.data()), context.output(0));
  }

 private:
  struct Table {
    KeyIndex keys;
    Tensor values;  // The default value is the last element.
  };

  static Tensor default_of(const Attributes& attributes, ElementType type) {
    if (attributes.has("default_tensor")) return one_list_of(attributes, {"default_tensor"});
    if (type == ElementType::String)
      return Tensor::of<std::string>({1}, {attributes.get_or<std::string>("default_string", "_Unused")});
    if (kFloats.has(type)) return Tensor::of<float>({1}, {attributes.real("default_float", -0.0F)}).cast(type);
    return Tensor::of<int64_t>({1}, {attributes.integer("default_int64", -1)}).cast(type);
  }

  void add_table(const Attributes& attributes, const Tensor& keys, const Tensor& values,
                 KeyIndex::Repeated repeated = KeyIndex::Repeated::Last) {
    const std::vector<Value> parts = {values, default_of(attributes, values.type())};
    if (keys.size() != values.size() || parts[1].tensor().size() != 1 || !(kNumbers | kStrings).has(values.type())) {
      fail_graph("its keys are {}, its values {} and its default {}, which do not fit.", keys, values, parts[1]);
    }
    tables_.push_back({KeyIndex(keys, repeated), join_tensors(Threads(), parts, 0, false)});
  }

  const Table& table_for(const Operands& operands) const {
    const Table& table = operands.input(0).type() == ElementType::String ? tables_.front() : tables_.back();
    operands.input(0, table.keys.holds_strings()              ? kStrings
                      : kFloats.has(table.keys.keys().type()) ? kFloats
                                                              : kIntegers);
    return table;
  }

  std::vector<Table> tables_;
};

class OneHotEncoder final : public Operator {
 public:
  explicit OneHotEncoder(const Node& node)
      : categories_(one_list_of(node.attributes, {"cats_strings", "cats_int64s"})),
        allows_others_(node.attributes.flag("zeros", true)) {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, categories_.holds_strings() ? kStrings : kNumbers);
    plan.set_output(0, ElementType::Float32, joined(input.shape(), {categories_.keys().size()}));
  }

  void run(Context& context) const override {
    const int64_t width = categories_.keys().size();
    const std::vector<int64_t> positions = categories_.positions_of(context.input(0));
    fill_with_zeros(context.output(0));
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      if (positions[i] < width) {
        context.output(0).data<float>()[i * width + positions[i]] = 1;
      } else if (!allows_others_) {
        fail_argument("the category {} is not one that the model knows.",
                      in_quotes(context.input(0).cast(ElementType::String).data<std::string>()[i]));
      }
    }
  }

 private:
  KeyIndex categories_;
  bool allows_others_;
};

}  // namespace

void register_encoders(Registry& registry) {
  registry.add<Encoder>("ai.onnx.ml.LabelEncoder")
      .attributes({"default_float", "default_int64", "default_string", "default_tensor", "keys_floats", "keys_int64s",
                   "keys_strings", "keys_tensor", "values_floats", "values_int64s", "values_strings", "values_tensor"})
      .attributes_before(2, {"classes_strings"});
  registry.add<Encoder>("ai.onnx.ml.CategoryMapper")
      .attributes({"cats_int64s", "cats_strings", "default_int64", "default_string"});
  registry.add<OneHotEncoder>("ai.onnx.ml.OneHotEncoder").attributes({"cats_int64s", "cats_strings", "zeros"});
}

}  // namespace loadstone
