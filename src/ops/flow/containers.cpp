// Operators on sequences, optionals and maps.
#include <map>

#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// An operator without attributes, as a function from its inputs to its one output.
class ValueFunction final : public DynamicOperator {
 public:
  using Function = Value (*)(const DynamicContext&);

  explicit ValueFunction(Function function) : function_(function) {}
  void run(DynamicContext& context) const override { context.set_output(0, function_(context)); }

 private:
  Function function_;
};

// A position from -size up to `last`, which is also the default.
int64_t sequence_position(const Value& given, int64_t size, int64_t last) {
  int64_t position = last;
  if (!given.is_none()) {
    if (!kIndexTypes.has(given.tensor().type()))
      fail_argument("the position is {}, but must be int32 or int64.", given);
    require_one_element(given.tensor(), "the position");
    position = *given.tensor().cast(ElementType::Int64).data<int64_t>();
  }
  if (position < -size || position > last)
    fail_argument("position {} is out of range for a sequence of length {}.", position, size);
  return position < 0 ? position + size : position;
}

void insert_item(Sequence& sequence, int64_t position, const Value& item) {
  const Tensor& first = (sequence.items.empty() ? item : sequence.items[0]).tensor();
  if (item.tensor().type() != first.type()) fail_argument("a sequence of {} cannot take {}.", first.type(), item);
  sequence.items.insert(sequence.items.begin() + position, item);
}

Value sequence_construct(const DynamicContext& context) {
  Sequence sequence;
  for (int i = 0; i < context.input_count(); ++i) insert_item(sequence, i, context.input(i));
  return sequence;
}

Value sequence_insert(const DynamicContext& context) {
  Sequence sequence = context.input(0).sequence();
  const int64_t size = std::ssize(sequence.items);
  insert_item(sequence, sequence_position(context.input(2), size, size), context.input(1));
  return sequence;
}

Value sequence_erase(const DynamicContext& context) {
  Sequence sequence = context.input(0).sequence();
  const int64_t size = std::ssize(sequence.items);
  sequence.items.erase(sequence.items.begin() + sequence_position(context.input(1), size, size - 1));
  return sequence;
}

Value sequence_at(const DynamicContext& context) {
  const std::vector<Value>& items = context.input(0).sequence().items;
  return items[sequence_position(context.input(1), std::ssize(items), std::ssize(items) - 1)];
}

Value sequence_length(const DynamicContext& context) {
  return Tensor::of<int64_t>({}, {std::ssize(context.input(0).sequence().items)});
}

Value optional_get_element(const DynamicContext& context) {
  if (context.input(0).is_none())
    fail_argument("the optional is empty. Give it a value, or test it with OptionalHasElement.");
  return context.input(0);
}

Value optional_has_element(const DynamicContext& context) {
  return Tensor::of<bool>({}, {!context.input(0).is_none()});
}

class ConcatFromSequence final : public DynamicOperator {
 public:
  explicit ConcatFromSequence(const Node& node)
      : axis_(node.attributes.get<int64_t>("axis")), new_axis_(node.attributes.flag("new_axis", false)) {}

  void run(DynamicContext& context) const override {
    const std::vector<Value>& items = context.input(0).sequence().items;
    if (items.empty()) fail_argument("the sequence is empty, so the result would have no shape.");
    context.set_output(0, join_tensors(context.threads(), items, axis_, new_axis_));
  }

 private:
  int64_t axis_;
  bool new_axis_;
};

// Pairs each row of scores with the class labels, which it sorts.
class ZipMap final : public DynamicOperator {
 public:
  explicit ZipMap(const Node& node) {
    const Shape integers = node.attributes.integers("classlabels_int64s");
    const auto strings = node.attributes.get_or<std::vector<std::string>>("classlabels_strings", {});
    if (integers.empty() == strings.empty()) fail_graph("it needs either classlabels_int64s or classlabels_strings.");
    if (strings.empty()) {
      sort_labels(std::vector(integers.begin(), integers.end()));
    } else {
      sort_labels(strings);
    }
  }

  void run(DynamicContext& context) const override {
    const Tensor& scores = context.input(0).tensor();
    require_rank(scores, "the input", 1, 2);
    if (scores.type() != ElementType::Float32 || scores.shape().back() != label_count_) {
      fail_argument("the input is {}, but must be float32 with {} scores in each row.", scores, label_count_);
    }
    Sequence maps;
    for (int64_t first = 0; first < scores.size(); first += label_count_) {
      Tensor values(ElementType::Float32, keys_.shape());
      std::ranges::transform(columns_, values.data<float>(),
                             [&](int64_t column) { return scores.data<float>()[first + column]; });
      maps.items.emplace_back(Map{keys_, std::move(values)});
    }
    context.set_output(0, std::move(maps));
  }

 private:
  // A label that is listed twice keeps its last column.
  template <class Label>
  void sort_labels(const std::vector<Label>& labels) {
    std::map<Label, int64_t> columns;
    for (const Label& label : labels) columns[label] = label_count_++;
    std::vector<Label> keys;
    for (const auto& [label, column] : columns) {
      keys.push_back(label);
      columns_.push_back(column);
    }
    keys_ = Tensor::of({std::ssize(keys)}, keys);
  }

  int64_t label_count_ = 0;
  Tensor keys_;
  std::vector<int64_t> columns_;
};

}  // namespace

void register_containers(Registry& registry) {
  const auto add = [&](std::string_view name, int64_t opset, ValueFunction::Function function) -> OperatorDefinition& {
    return registry.add<ValueFunction>(name, function).since(opset);
  };
  add("SequenceEmpty", 11, [](const DynamicContext&) -> Value { return Sequence{}; }).inputs(0);
  add("SequenceConstruct", 11, sequence_construct).inputs(1, CountRange::kMany);
  add("SequenceInsert", 11, sequence_insert).inputs(2, 3);
  add("SequenceErase", 11, sequence_erase).inputs(1, 2);
  add("SequenceAt", 11, sequence_at).inputs(2);
  add("SequenceLength", 11, sequence_length);
  registry.add<ConcatFromSequence>("ConcatFromSequence").since(11);

  add("Optional", 15, [](const DynamicContext& context) { return context.input(0); }).inputs(0, 1);
  add("OptionalGetElement", 15, optional_get_element);
  add("OptionalHasElement", 15, optional_has_element).inputs(0, 1);

  registry.add_in<ZipMap>("ai.onnx.ml", "ZipMap");
}

}  // namespace loadstone
