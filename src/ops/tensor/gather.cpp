// Operators that read or find elements by index.
#include "ops/families.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Gather final : public Operator {
 public:
  explicit Gather(const Node& node) : axis_(node.attributes.integer("axis", 0)) {}

  void prepare(Planning& plan) const override {
    const Tensor& data = plan.input(0);
    if (kSubByte.has(data.type())) fail_argument("the data is {}, but must have elements of whole bytes.", data);
    const Shape& shape = data.shape();
    const int64_t axis = normalize_axis(axis_, shape.rank());
    plan.set_output(
        0, data.type(),
        joined(joined(shape.slice(0, axis), plan.input(1, kIndexTypes).shape()), shape.slice(axis + 1, shape.rank())));
  }

  void run(Context& context) const override {
    const Tensor& data = context.input(0);
    const Tensor& indices = context.input(1);
    const int64_t axis = normalize_axis(axis_, data.rank());
    const int64_t size = data.shape()[axis];
    const int64_t inner = data.shape().product(axis + 1, data.rank());
    const auto index_at = [&](int64_t i) {
      const int64_t index =
          indices.type() == ElementType::Int64 ? indices.data<int64_t>()[i] : indices.data<int32_t>()[i];
      if (index < -size || index >= size) {
        fail_argument("the index {} is out of range: axis {} of {} allows {} to {}.", index, axis, data, -size,
                      size - 1);
      }
      return index < 0 ? index + size : index;
    };

    dispatch_by_size(data.type(), [&]<class T>() {
      context.threads().for_ranges(context.output(0).size() / inner, inner + 4, [&](int64_t first, int64_t last) {
        const T* block = data.data<T>() + first / indices.size() * size * inner;
        T* target = context.output(0).data<T>() + first * inner;
        for (int64_t row = first, i = first % indices.size(); row < last; ++row, target += inner) {
          if (inner == 1) {
            *target = block[index_at(i)];
          } else {
            std::copy_n(block + index_at(i) * inner, inner, target);
          }
          if (++i < indices.size()) continue;
          i = 0;
          block += size * inner;
        }
      });
    });
  }

 private:
  int64_t axis_;
};

class NonZero final : public DynamicOperator {
 public:
  void run(DynamicContext& context) const override {
    const Tensor& input = context.input(0).tensor();
    const Tensor flags = truth_of(input);
    const int64_t count = std::ranges::count(flags.elements<bool>(), true);
    Tensor output(ElementType::Int64, {input.rank(), count});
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
  static Tensor truth_of(const Tensor& input) {
    if (input.type() != ElementType::String && !kComplex.has(input.type())) return input.cast(ElementType::Bool);
    Tensor flags(ElementType::Bool, input.shape());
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

}  // namespace

void register_gather(Registry& registry) {
  registry.add<Gather>("Gather").inputs(2);
  registry.add<NonZero>("NonZero").since(9);
}

}  // namespace loadstone
