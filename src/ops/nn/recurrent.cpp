#include <array>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "ops/families.h"
#include "ops/nn/gate_function.h"
#include "ops/nn/plain_product.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Lstm final : public Operator {
 public:
  explicit Lstm(const Node& node)
      : direction_(node.attributes.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::Both ? 2 : 1),
        hidden_size_(node.attributes.integer("hidden_size", -1)),
        batch_first_(node.attributes.flag("layout", false)),
        coupled_gates_(node.attributes.flag("input_forget", false)),
        functions_(GateFunction::parse(node.attributes, {"Sigmoid", "Tanh", "Tanh"}, directions_)) {}

  void pack(Packing& packing) override {
    for (const int input : {kWeights, kRecurrence}) {
      const Constant* weight = packing.weight(input);
      if (weight == nullptr || weight->shape().rank() != 3) continue;
      packed_[input - kWeights] = packing.take(
          input, "transposed matrices", packed_size(weight->shape()),
          [&](float* packed) { pack_matrices(packing.threads(), weight->bytes(), weight->shape(), packed); });
    }
  }

  void prepare(Planning& plan) const override {
    const ElementType type = plan.input(kSequence, kFloats).type();
    const Sizes sizes = sizes_of(plan);
    const Shape state =
        batch_first_ ? Shape{sizes.batch, directions_, sizes.hidden} : Shape{directions_, sizes.batch, sizes.hidden};
    const auto check = [&](int input, std::string_view role, const Shape& shape) {
      if (plan.has_input(input)) require_shape(plan.input_like_first(input), role, shape);
    };
    check(kWeights, "W", {directions_, 4 * sizes.hidden, sizes.input});
    check(kRecurrence, "R", {directions_, 4 * sizes.hidden, sizes.hidden});
    check(kBiases, "B", {directions_, 8 * sizes.hidden});
    check(kFirstHidden, "initial_h", state);
    check(kFirstCell, "initial_c", state);
    check(kPeepholes, "P", {directions_, 3 * sizes.hidden});
    if (plan.has_input(kLengths))
      require_shape(plan.input(kLengths, {ElementType::Int32}), "sequence_lens", {sizes.batch});

    plan.set_output(0, type,
                    batch_first_ ? Shape{sizes.batch, sizes.steps, directions_, sizes.hidden}
                                 : Shape{sizes.steps, directions_, sizes.batch, sizes.hidden});
    plan.set_output(1, type, state);
    plan.set_output(2, type, state);
    // Each step's gate inputs, then one step's gates, hidden state and cell.
    plan.set_scratch<double>(
        Shape{checked_add(checked_multiply(sizes.steps, 4), 6), sizes.batch, sizes.hidden}.element_count());
  }

  void run(Context& context) const override {
    const Sizes sizes = sizes_of(context);
    for (int64_t item = 0; item < sizes.batch; ++item) {
      const int64_t length = length_of(context, sizes, item);
      if (length < 0 || length > sizes.steps)
        fail_argument("sequence_lens holds {}, but the input has {} steps.", length, sizes.steps);
    }
    if (context.has_output(0) && context.has_input(kLengths)) fill_with_zeros(context.output(0));
    dispatch_float(context.input(kSequence).type(), [&]<class T>() {
      const Tensor weights = matrices<T>(context, kWeights);
      const Tensor recurrence = matrices<T>(context, kRecurrence);
      for (int64_t direction = 0; direction < directions_; ++direction)
        run_direction<T>(context, sizes, weights, recurrence, direction);
    });
  }

 private:
  enum class Direction { Forward, Reverse, Both };
  enum Input { kSequence, kWeights, kRecurrence, kBiases, kLengths, kFirstHidden, kFirstCell, kPeepholes };

  struct Sizes {
    int64_t steps, batch, input, hidden;
  };

  Sizes sizes_of(const Operands& operands) const {
    require_rank(operands.input(kSequence), "X", 3);
    require_rank(operands.input(kRecurrence), "R", 3);
    const Shape& shape = operands.input(kSequence).shape();
    const int64_t hidden = operands.input(kRecurrence).shape().back();
    if (hidden_size_ >= 0 && hidden != hidden_size_)
      fail_argument("R is {}, but hidden_size is {}.", operands.input(kRecurrence), hidden_size_);
    checked_multiply(hidden, 8);
    return {shape[batch_first_ ? 1 : 0], shape[batch_first_ ? 0 : 1], shape[2], hidden};
  }

  static int64_t length_of(const Context& context, const Sizes& sizes, int64_t item) {
    return context.has_input(kLengths) ? context.input(kLengths).data<int32_t>()[item] : sizes.steps;
  }

  static int64_t packed_size(const Shape& shape) {
    return checked_multiply(shape[0], kernels::packed_size(kernels::table(), shape[2], shape[1]));
  }

  static void pack_matrices(const Threads& threads, const void* data, const Shape& shape, float* packed) {
    for (int64_t i = 0; i < shape[0]; ++i) {
      const std::byte* matrix = static_cast<const std::byte*>(data) + i * shape[1] * shape[2] * int64_t{sizeof(float)};
      kernels::pack(kernels::table(), threads, {matrix, shape[2], shape[1], shape[2], true},
                    packed + i * (packed_size(shape) / shape[0]));
    }
  }

  // W or R, in the form that `project` takes.
  template <class T>
  Tensor matrices(const Context& context, int input) const {
    const Tensor& given = context.input(input);
    if (std::is_same_v<T, double>) return given;
    if (packed_[input - kWeights].type() != ElementType::Undefined) return packed_[input - kWeights];
    Tensor packed(ElementType::Float32, {packed_size(given.shape())});
    pack_matrices(context.threads(), given.data(), given.shape(), packed.data<float>());
    return packed;
  }

  // result[rows][columns] = left[rows][depth] x transpose(this direction's matrix)
  template <class T>
  void project(const Context& context, const T* left, int64_t rows, int64_t depth, const Tensor& all, int64_t direction,
               int64_t columns, T* result) const {
    const T* matrix = all.data<T>() + direction * (all.size() / directions_);
    if constexpr (std::is_same_v<T, double>) {
      plain_product<T>({left, depth, 1}, {matrix, 1, depth}, rows, depth, columns, result);
    } else {
      const kernels::RowLevel level = {rows, depth};
      kernels::multiply(kernels::table(), context.threads(),
                        {.left = left,
                         .rows = {&level, 1},
                         .segment_depth = depth,
                         .packed_right = matrix,
                         .columns = columns,
                         .output = result,
                         .output_stride = columns});
    }
  }

  template <class T>
  void run_direction(const Context& context, const Sizes& sizes, const Tensor& weights, const Tensor& recurrence,
                     int64_t direction) const {
    const auto [steps, batch, input_size, hidden] = sizes;
    T* inputs = context.scratch<T>();
    T* gates = inputs + steps * batch * 4 * hidden;
    const std::array<T*, 2> states = {gates + batch * 4 * hidden, gates + batch * 5 * hidden};  // Hidden and cell.
    const auto state_at = [&](int64_t item) {
      return (batch_first_ ? item * directions_ + direction : direction * sizes.batch + item) * sizes.hidden;
    };
    std::fill_n(states[0], 2 * batch * hidden, T{0});
    for (const int which : {0, 1}) {
      for (int64_t item = 0; item < batch && context.has_input(kFirstHidden + which); ++item) {
        std::copy_n(context.input(kFirstHidden + which).data<T>() + state_at(item), hidden,
                    states[which] + item * hidden);
      }
    }

    project(context, context.input(kSequence).data<T>(), steps * batch, input_size, weights, direction, 4 * hidden,
            inputs);
    const bool backward = direction_ == Direction::Reverse || direction == 1;
    for (int64_t step = 0; step < steps; ++step) {
      context.threads().throw_if_cancelled();
      project<T>(context, states[0], batch, hidden, recurrence, direction, 4 * hidden, gates);
      for (int64_t item = 0; item < batch; ++item) {
        const int64_t length = length_of(context, sizes, item);
        if (step >= length) continue;
        const int64_t time = backward ? length - 1 - step : step;
        const int64_t row = batch_first_ ? item * steps + time : time * batch + item;
        update(context, direction, hidden, inputs + row * 4 * hidden, gates + item * 4 * hidden,
               states[0] + item * hidden, states[1] + item * hidden);
        if (!context.has_output(0)) continue;
        const int64_t place =
            batch_first_ ? row * directions_ + direction : (time * directions_ + direction) * batch + item;
        std::copy_n(states[0] + item * hidden, hidden, context.output(0).data<T>() + place * hidden);
      }
    }

    for (const int which : {0, 1}) {
      for (int64_t item = 0; item < batch && context.has_output(1 + which); ++item) {
        std::copy_n(states[which] + item * hidden, hidden, context.output(1 + which).data<T>() + state_at(item));
      }
    }
  }

  // One step of one item. `gates` holds the recurrent part of the input, output, forget and cell gates.
  template <class T>
  void update(const Context& context, int64_t direction, int64_t size, const T* inputs, T* gates, T* hidden,
              T* cell) const {
    for (int64_t i = 0; i < 4 * size; ++i) gates[i] += inputs[i];
    if (context.has_input(kBiases)) {
      const T* biases = context.input(kBiases).data<T>() + direction * 8 * size;
      for (int64_t i = 0; i < 4 * size; ++i) gates[i] += biases[i] + biases[4 * size + i];
    }
    const GateFunction* functions = &functions_[3 * direction];
    const auto open_gate = [&](int64_t index) {
      T* gate = gates + index * size;
      if (context.has_input(kPeepholes)) {
        const T* peephole = context.input(kPeepholes).data<T>() + (direction * 3 + index) * size;
        for (int64_t i = 0; i < size; ++i) gate[i] += peephole[i] * cell[i];
      }
      functions[0].apply_clipped(gate, size);
      return gate;
    };
    const T* input_gate = open_gate(0);
    const T* forget_gate = open_gate(2);
    T* candidate = gates + 3 * size;
    functions[1].apply_clipped(candidate, size);
    for (int64_t i = 0; i < size; ++i) {
      hidden[i] = cell[i] =
          (coupled_gates_ ? 1 - input_gate[i] : forget_gate[i]) * cell[i] + input_gate[i] * candidate[i];
    }
    const T* output_gate = open_gate(1);
    functions[2].apply(hidden, size);
    for (int64_t i = 0; i < size; ++i) hidden[i] *= output_gate[i];
  }

  Direction direction_;
  int64_t directions_;
  int64_t hidden_size_;
  bool batch_first_;
  bool coupled_gates_;
  std::vector<GateFunction> functions_;
  std::array<Tensor, 2> packed_;
};

}  // namespace

void register_recurrent(Registry& registry) { registry.add<Lstm>("LSTM").inputs(3, 8).outputs(0, 3).widens(kHalves); }

}  // namespace loadstone
