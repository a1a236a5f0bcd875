// Operators on sequences and optionals.

#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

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

class SplitToSequence final : public DynamicOperator {
 public:
  explicit SplitToSequence(const Node& node)
      : axis_(node.attributes.integer("axis", 0)), keep_axis_(node.attributes.flag("keepdims", true)) {}

  void run(DynamicContext& context) const override {
    const Tensor& whole = context.input(0).tensor();
    const int64_t axis = normalize_axis(axis_, whole.rank());
    Region place = {0, strides_of(whole.shape())};
    Shape shape = whole.shape();
    Sequence parts;
    MemoryCharge charge;
    for (const int64_t size : part_sizes(context.input(1), whole.shape()[axis])) {
      context.threads().throw_if_cancelled();
      charge.add(kItemBytes);
      shape[axis] = size;
      Tensor part(whole.type(), shape);
      copy_region(context.threads(), whole, place, part);
      place.offset += size * place.strides[axis];
      if (!keep_axis_ && context.input(1).is_none()) part.reinterpret(part.type(), without_axis(shape, axis));
      parts.items.emplace_back(std::move(part));
    }
    context.set_output(0, std::move(parts));
  }

 private:
  // An empty tensor may have an axis of any size.
  static Shape equal_parts(int64_t total, int64_t size) {
    const MemoryCharge charge = charge_for_items(ceil_div(total, size));
    Shape sizes = Shape::filled(ceil_div(total, size), size);
    if (total % size != 0) sizes.back() = total % size;
    return sizes;
  }

  // A scalar is the size of each part but the last.
  static Shape part_sizes(const Value& split, int64_t total) {
    if (split.is_none()) return equal_parts(total, 1);
    if (!kIndexTypes.has(split.tensor().type()) || split.tensor().rank() > 1)
      fail_argument("split is {}, but must be a scalar or vector of int32 or int64.", split);
    Shape sizes(split.tensor().cast(ElementType::Int64).elements<int64_t>());
    if (split.tensor().rank() == 0 && sizes[0] > 0) return equal_parts(total, sizes[0]);
    int64_t sum = 0;
    for (const int64_t size : sizes) sum = size < 0 || sum < 0 ? -1 : checked_add(sum, size);
    if (sum != total) fail_argument("an axis of size {} cannot be split into the sizes {}.", total, sizes);
    return sizes;
  }

  int64_t axis_;
  bool keep_axis_;
};

}  // namespace

void register_containers(Registry& registry) {
  const auto add = [&](std::string_view name, int64_t opset, ValueFunction::Function function) -> OperatorDefinition& {
    return registry.add<ValueFunction>(name, function).since(opset);
  };
  add("SequenceEmpty", 11, [](const DynamicContext&) -> Value { return Sequence{}; }).inputs(0).attributes({"dtype"});
  add("SequenceConstruct", 11, sequence_construct).inputs(1, CountRange::kMany);
  add("SequenceInsert", 11, sequence_insert).inputs(2, 3);
  add("SequenceErase", 11, sequence_erase).inputs(1, 2);
  add("SequenceAt", 11, sequence_at).inputs(2);
  add("SequenceLength", 11, sequence_length);
  registry.add<ConcatFromSequence>("ConcatFromSequence").since(11).attributes({"axis", "new_axis"});
  registry.add<SplitToSequence>("SplitToSequence").since(11).inputs(1, 2).attributes({"axis", "keepdims"});

  add("Optional", 15, [](const DynamicContext& context) { return context.input(0); }).inputs(0, 1).attributes({"type"});
  add("OptionalGetElement", 15, optional_get_element);
  add("OptionalHasElement", 15, optional_has_element).inputs(0, 1);
}

}  // namespace loadstone
