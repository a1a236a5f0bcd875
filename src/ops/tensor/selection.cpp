// Operators that keep some of their input, so that the output's size depends on its elements.
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "ops/tensor/index_paths.h"
#include "ops/tensor/sorting.h"
#include "ops/tensor/take.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

class NonZero final : public DynamicOperator {
 public:
  void run(DynamicContext& context) const override {
    const Tensor& input = context.input(0).tensor();
    const Tensor flags = input.type() == ElementType::Bool
                             ? input
                             : truth_of(input, context.new_tensor(ElementType::Bool, input.shape()));
    const int64_t count = std::ranges::count(flags.elements<bool>(), true);
    Tensor output = context.new_tensor(ElementType::Int64, {input.rank(), count});
    for (int64_t index = 0, found = 0; found < count; ++index) {
      if (!flags.data<bool>()[index]) continue;
      for (int64_t axis = input.rank() - 1, rest = index; axis >= 0; rest /= input.shape()[axis--]) {
        output.data<int64_t>()[axis * count + found] = rest % input.shape()[axis];
      }
      ++found;
    }
    context.set_output(0, std::move(output));
  }

 private:
  static Tensor truth_of(const Tensor& input, Tensor flags) {
    if (input.type() != ElementType::String && !kComplex.has(input.type())) {
      convert_quickly(input, flags);
      return flags;
    }
    const auto either_part = [](const auto* parts) { return parts[0] != 0 || parts[1] != 0; };
    for (int64_t i = 0; i < input.size(); ++i) {
      switch (input.type()) {
        case ElementType::Complex64: flags.data<bool>()[i] = either_part(input.data<float>() + 2 * i); break;
        case ElementType::Complex128: flags.data<bool>()[i] = either_part(input.data<double>() + 2 * i); break;
        default: flags.data<bool>()[i] = !input.data<std::string>()[i].empty();
      }
    }
    return flags;
  }
};

// Keeps slices along the attribute "axis", or without it, elements of the flattened input.
class SliceSelection : public DynamicOperator {
 protected:
  explicit SliceSelection(const Node& node)
      : flattens_(!node.attributes.has("axis")), axis_(node.attributes.integer("axis", 0)) {}

  // The input, and the normalized axis.
  std::pair<Tensor, int64_t> slices_of(const DynamicContext& context) const {
    Tensor input = context.input(0).tensor();
    require_whole_bytes(input);
    if (flattens_) input.reinterpret(input.type(), {input.size()});
    return {input, normalize_axis(axis_, input.rank())};
  }

 private:
  bool flattens_;
  int64_t axis_;
};

class Compress final : public SliceSelection {
 public:
  explicit Compress(const Node& node) : SliceSelection(node) {}

  void run(DynamicContext& context) const override {
    const auto [input, axis] = slices_of(context);
    const Tensor& condition = context.input(1).tensor();
    if (condition.type() != ElementType::Bool || condition.rank() != 1) {
      fail_argument("the condition is {}, but must be a vector of bool.", condition);
    }
    const int64_t count = std::min(condition.size(), input.shape()[axis]);
    // Without a branch, which a random condition would mispredict.
    std::vector<int64_t> kept(
        static_cast<size_t>(std::count(condition.data<bool>(), condition.data<bool>() + count, true)));
    for (int64_t i = 0, found = 0; found < std::ssize(kept) && i < count; found += condition.data<uint8_t>()[i++])
      kept[found] = i;
    context.set_output(0, take(context.threads(), input, axis, kept));
  }
};

class Unique final : public SliceSelection {
 public:
  explicit Unique(const Node& node) : SliceSelection(node), sorted_(node.attributes.flag("sorted", true)) {}

  void run(DynamicContext& context) const override {
    const auto [input, axis] = slices_of(context);
    const Tensor rows = comparable_rows(context.threads(), input, axis);
    const int64_t count = input.shape()[axis];
    const int64_t length = count > 0 ? input.size() / count : 0;
    // Tensors and not lists, since an empty input may have any number of slices.
    Tensor inverse(ElementType::Int64, {count});
    const std::span<int64_t> group_of = inverse.elements<int64_t>();
    dispatch<double, int64_t, uint64_t, std::string>(rows.type(), [&]<class T>() {
      const auto row = [&](int64_t index) {
        return std::span(rows.data<T>() + index * length, static_cast<size_t>(length));
      };
      const auto key = [&](int64_t index) -> uint64_t {
        if constexpr (!std::is_same_v<T, std::string>) return length > 0 ? sort_key(row(index)[0]) : 0;
        return 0;
      };
      const auto less = [&](int64_t a, int64_t b) {
        return std::ranges::lexicographical_compare(row(a), row(b), sorts_before<T>);
      };
      find_ranks(context.threads(), group_of, key, length == 1 && !std::is_same_v<T, std::string>, less,
                 [&](int64_t a, int64_t b) { return std::ranges::equal(row(a), row(b)); });
    });

    const size_t groups = group_of.empty() ? 0 : static_cast<size_t>(std::ranges::max(group_of)) + 1;
    if (!sorted_) number_by_appearance(group_of, groups);
    std::vector<int64_t> firsts(groups);
    std::vector<int64_t> counts(groups);
    StepCounter counter(context.threads());
    for (int64_t i = 0; i < count; ++i, counter.step()) {
      if (counts[group_of[i]]++ == 0) firsts[group_of[i]] = i;
    }
    context.set_output(0, take(context.threads(), input, axis, firsts));
    context.set_output(1, Tensor::of({std::ssize(firsts)}, firsts));
    context.set_output(2, std::move(inverse));
    context.set_output(3, Tensor::of({std::ssize(counts)}, counts));
  }

 private:
  // Each slice as a row, in a wide type.
  static Tensor comparable_rows(const Threads& threads, const Tensor& input, int64_t axis) {
    if (!(kNumbers | kBooleans | kStrings).has(input.type())) fail_argument("the elements of {} have no order.", input);
    Shape order = identity_permutation(input.rank());
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    Tensor rows(input.type(), permuted(input.shape(), order));
    copy_transposed(threads, input, order, rows);
    if (rows.type() == ElementType::String || rows.type() == ElementType::Uint64) return rows;
    return rows.cast(kFloats.has(rows.type()) ? ElementType::Float64 : ElementType::Int64);
  }

  // Equal items share a rank, and the ranks have no gaps. As in PyTorch, no two NaNs are equal.
  // `less` is asked only about items of one key.
  static void find_ranks(const Threads& threads, std::span<int64_t> ranks, FunctionRef<uint64_t(int64_t)> key,
                         bool keys_decide, FunctionRef<bool(int64_t, int64_t)> less,
                         FunctionRef<bool(int64_t, int64_t)> equal) {
    Tensor items(ElementType::Int64, {std::ssize(ranks), 2});
    const std::span<Ranked> order(items.data<Ranked>(), ranks.size());
    StepCounter counter(threads);
    for (int64_t i = 0; i < std::ssize(order); ++i, counter.step()) order[i] = {key(i), i};
    std::sort(order.begin(), order.end(), counter.counting([&](const Ranked& a, const Ranked& b) {
      if (keys_decide || a.key != b.key) return a < b;
      return a.index < b.index ? !less(b.index, a.index) : less(a.index, b.index);
    }));
    for (int64_t i = 0, rank = -1; i < std::ssize(order); ++i, counter.step()) {
      if (i == 0 || order[i - 1].key != order[i].key || !equal(order[i - 1].index, order[i].index)) ++rank;
      ranks[order[i].index] = rank;
    }
  }

  static void number_by_appearance(std::span<int64_t> group_of, size_t groups) {
    std::vector<int64_t> numbers(groups, -1);
    int64_t next = 0;
    for (int64_t& group : group_of) {
      if (numbers[group] < 0) numbers[group] = next++;
      group = numbers[group];
    }
  }

  bool sorted_;
};

}  // namespace

void register_selection(Registry& registry) {
  registry.add<NonZero>("NonZero").since(9);
  registry.add<Compress>("Compress").since(9).inputs(2).keeps_type().attributes({"axis"});
  registry.add<Unique>("Unique").since(11).outputs(1, 4).keeps_type().attributes({"axis", "sorted"});
}

}  // namespace loadstone
