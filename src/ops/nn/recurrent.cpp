// RNN, GRU and LSTM. They share their operands and their walk through time, and differ in one step.
#include "ops/nn/recurrent.h"

#include <array>
#include <cmath>

#include "base/copy.h"
#include "ops/families.h"
#include "ops/nn/byte_projection.h"
#include "ops/nn/projection.h"
#include "ops/numbers.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

std::vector<std::string> default_functions(RecurrentAttributes::Cell cell) {
  if (cell == RecurrentAttributes::kPlain) return {"Tanh"};
  if (cell == RecurrentAttributes::kGru) return {"Sigmoid", "Tanh"};
  return {"Sigmoid", "Tanh", "Tanh"};
}

class Recurrent final : public OperatorWith<RecurrentAttributes> {
 public:
  explicit Recurrent(const Node& node) : OperatorWith(node) {
    if (attributes_.has_byte_weights) {
      byte_projections_ = {{kWeights, kWeightScales}, {kRecurrence, kRecurrenceScales}};
      return;
    }
    projections_.emplace_back(kWeights, 0, attributes_.cell, attributes_.cell);
    projections_.emplace_back(kRecurrence, 0, attributes_.resets_first ? 2 : attributes_.cell, attributes_.cell);
    if (attributes_.resets_first) projections_.emplace_back(kRecurrence, 2, 1, attributes_.cell);
  }

  void pack(Packing& packing) override {
    for (Projection& projection : projections_) projection.pack(packing);
    for (ByteProjection& projection : byte_projections_) projection.pack(packing);
  }

  void prepare(Planning& plan) const override {
    const ElementType type = plan.input(kSequence, attributes_.has_byte_weights ? kFloat32 : kFloats).type();
    const Sizes sizes = attributes_.sizes_of(plan);
    const Shape state = attributes_.batch_first ? Shape{sizes.batch, attributes_.directions, sizes.hidden}
                                                : Shape{attributes_.directions, sizes.batch, sizes.hidden};
    const auto check = [&](int input, std::string_view role, const Shape& shape) {
      if (plan.has_input(input)) require_shape(plan.input_like_first(input), role, shape);
    };
    if (attributes_.has_byte_weights) {
      byte_projections_[0].check(plan, "W", {attributes_.directions, sizes.input, sizes.gates});
      byte_projections_[1].check(plan, "R", {attributes_.directions, sizes.hidden, sizes.gates});
    } else {
      check(kWeights, "W", {attributes_.directions, sizes.gates, sizes.input});
      check(kRecurrence, "R", {attributes_.directions, sizes.gates, sizes.hidden});
    }
    check(kBiases, "B", {attributes_.directions, 2 * sizes.gates});
    check(kFirstHidden, "initial_h", state);
    check(kFirstCell, "initial_c", state);
    check(kPeepholes, "P", {attributes_.directions, 3 * sizes.hidden});
    if (plan.has_input(kLengths))
      require_shape(plan.input(kLengths, {ElementType::Int32}), "sequence_lens", {sizes.batch});

    plan.set_output(0, type,
                    attributes_.batch_first ? Shape{sizes.batch, sizes.steps, attributes_.directions, sizes.hidden}
                                            : Shape{sizes.steps, attributes_.directions, sizes.batch, sizes.hidden});
    plan.set_output(1, type, state);
    plan.set_output(2, type, state);
    Scratch scratch;
    buffers_of(plan, sizes, scratch);
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Sizes sizes = attributes_.sizes_of(context);
    for (int64_t item = 0; item < sizes.batch; ++item) {
      const int64_t length = length_of(context, sizes, item);
      if (length < 0 || length > sizes.steps)
        fail_argument("sequence_lens holds {}, but the input has {} steps.", length, sizes.steps);
    }
    if (context.has_output(0) && context.has_input(kLengths)) fill_with_zeros(context.output(0));
    Matrices matrices;
    for (size_t i = 0; i < projections_.size(); ++i) matrices[i] = projections_[i].matrices(context);
    for (size_t i = 0; i < byte_projections_.size(); ++i) matrices[i] = byte_projections_[i].matrices(context);
    dispatch_float(context.input(kSequence).type(), [&]<class T>() {
      for (int64_t direction = 0; direction < attributes_.directions; ++direction)
        run_direction<T>(context, sizes, matrices, direction);
    });
  }

 private:
  using enum RecurrentAttributes::Cell;
  using enum RecurrentAttributes::Input;
  using Sizes = RecurrentAttributes::Sizes;
  using Matrices = std::array<Tensor, 3>;

  struct Buffers {
    std::byte* values;  // Each step's gate inputs, then one step's gates and two states.
    float* state;       // This and the next are for weights of bytes.
    ByteProjection::Buffers bytes;
  };

  Buffers buffers_of(const Operands& operands, const Sizes& sizes, Scratch& scratch) const {
    const int64_t per_item = checked_add(checked_multiply(sizes.steps, attributes_.cell), attributes_.cell + 2);
    Buffers buffers = {
        scratch.take<std::byte>(Shape{per_item, sizes.batch, sizes.hidden, sizeof(double)}.element_count())};
    if (!attributes_.has_byte_weights) return buffers;
    buffers.state = scratch.take<float>(sizes.batch * sizes.hidden);
    buffers.bytes = ByteProjection::take_buffers(
        scratch, std::max(operands.input(kSequence).size(), sizes.batch * sizes.hidden), sizes.gates);
    return buffers;
  }

  // One item of the batch at one time.
  template <class T>
  struct Step {
    int64_t size;
    const GateFunction* functions;
    const T* input_biases;  // Null if there are none; likewise the next two.
    const T* recurrent_biases;
    const T* peepholes;
    T* inputs;  // The input's part of each gate.
    T* gates;   // The hidden state's part.
    T* hidden;
    T* cell;  // For a GRU, the hidden state times the reset gate.
  };

  static int64_t length_of(const Context& context, const Sizes& sizes, int64_t item) {
    return context.has_input(kLengths) ? context.input(kLengths).data<int32_t>()[item] : sizes.steps;
  }

  template <class T>
  void run_direction(const Context& context, const Sizes& sizes, const Matrices& matrices, int64_t direction) const {
    const int64_t batch = sizes.batch;
    const int64_t hidden = sizes.hidden;
    Scratch scratch(context);
    const Buffers buffers = buffers_of(context, sizes, scratch);
    T* inputs = reinterpret_cast<T*>(buffers.values);
    T* gates = inputs + sizes.steps * batch * sizes.gates;
    const std::array<T*, 2> states = {gates + batch * sizes.gates, gates + batch * (sizes.gates + hidden)};
    const auto state_at = [&](int64_t item) {
      return (attributes_.batch_first ? item * attributes_.directions + direction : direction * batch + item) * hidden;
    };
    std::fill_n(states[0], 2 * batch * hidden, T{0});
    for (const int which : {0, 1}) {
      for (int64_t item = 0; item < batch && context.has_input(kFirstHidden + which); ++item) {
        if (length_of(context, sizes, item) == 0) continue;  // As in ONNX Runtime, its final state is zero.
        std::copy_n(context.input(kFirstHidden + which).data<T>() + state_at(item), hidden,
                    states[which] + item * hidden);
      }
    }

    const auto project = [&](size_t which, const T* left, int64_t rows, T* result) {
      projections_[which].apply(context, matrices[which], direction, left, rows, result, sizes.gates);
    };
    const auto part_of = [&](int input, int64_t parts, int64_t part) -> const T* {
      if (!context.has_input(input)) return nullptr;
      return context.input(input).data<T>() + (direction * parts + part) * (context.input(input).shape()[1] / parts);
    };
    Step<T> step = {hidden, attributes_.functions_of(direction).data(), part_of(kBiases, 2, 0), part_of(kBiases, 2, 1),
                    part_of(kPeepholes, 1, 0)};
    const bool backward = attributes_.direction == RecurrentAttributes::Direction::Reverse || direction == 1;
    // Points `step` at each item that has not ended, and passes its place in the output.
    const auto for_each_item = [&](int64_t number, FunctionRef<void(int64_t)> visit) {
      for (int64_t item = 0; item < batch; ++item) {
        const int64_t length = length_of(context, sizes, item);
        if (number >= length) continue;
        const int64_t time = backward ? length - 1 - number : number;
        const int64_t row = attributes_.batch_first ? item * sizes.steps + time : time * batch + item;
        step.inputs = inputs + row * sizes.gates;
        step.gates = gates + item * sizes.gates;
        step.hidden = states[0] + item * hidden;
        step.cell = states[1] + item * hidden;
        visit(attributes_.batch_first ? row * attributes_.directions + direction
                                      : (time * attributes_.directions + direction) * batch + item);
      }
    };

    // As in ONNX Runtime, one range of bytes serves all steps up to the end of the longest item.
    int64_t longest = 0;
    for (int64_t item = 0; item < batch; ++item) longest = std::max(longest, length_of(context, sizes, item));
    const auto project_bytes = [&](size_t which, const void* left, int64_t rows, int64_t counted, void* result) {
      byte_projections_[which].apply(context, matrices[which], direction, static_cast<const float*>(left), rows,
                                     counted, static_cast<float*>(result), buffers.bytes);
    };
    const T* sequence = context.input(kSequence).data<T>();
    attributes_.has_byte_weights
        ? project_bytes(0, sequence, sizes.steps * batch, longest * batch * sizes.input, inputs)
        : project(0, sequence, sizes.steps * batch, inputs);
    for (int64_t number = 0; number < sizes.steps; ++number) {
      context.threads().throw_if_cancelled();
      attributes_.has_byte_weights ? project_bytes(1, last_output(context, sizes, number, states[0], buffers.state),
                                                   batch, batch * hidden, gates)
                                   : project(1, states[0], batch, gates);
      if (attributes_.cell == kGru) for_each_item(number, [&](int64_t) { open_gru_gates(step); });
      if (attributes_.resets_first) project(2, states[1], batch, gates + 2 * hidden);
      for_each_item(number, [&](int64_t place) {
        attributes_.cell == kLstm  ? advance_lstm(step)
        : attributes_.cell == kGru ? advance_gru(step)
                                   : advance_plain(step);
        if (context.has_output(0)) std::copy_n(step.hidden, hidden, context.output(0).data<T>() + place * hidden);
      });
    }

    for (const int which : {0, 1}) {
      for (int64_t item = 0; item < batch && context.has_output(1 + which); ++item) {
        std::copy_n(states[which] + item * hidden, hidden, context.output(1 + which).data<T>() + state_at(item));
      }
    }
  }

  // ONNX Runtime takes the range of the previous step's output, which is zero for the items that had ended.
  static const float* last_output(const Context& context, const Sizes& sizes, int64_t number, const void* state,
                                  float* copy) {
    std::copy_n(static_cast<const float*>(state), sizes.batch * sizes.hidden, copy);
    for (int64_t item = 0; item < sizes.batch && context.has_output(0); ++item) {
      if (number > length_of(context, sizes, item)) std::fill_n(copy + item * sizes.hidden, sizes.hidden, 0.0F);
    }
    return copy;
  }

  // Adds the input's part and both biases to the first `count` gates.
  template <class T>
  static void sum_gates(const Step<T>& step, int64_t count) {
    T* gates = step.gates;
    for (int64_t i = 0, end = count * step.size; i < end; ++i) gates[i] += step.inputs[i];
    if (step.input_biases == nullptr) return;
    for (int64_t i = 0, end = count * step.size; i < end; ++i)
      gates[i] += step.input_biases[i] + step.recurrent_biases[i];
  }

  template <class T>
  static void advance_plain(const Step<T>& step) {
    sum_gates(step, 1);
    step.functions[0].apply_clipped(step.gates, step.size);
    std::copy_n(step.gates, step.size, step.hidden);
  }

  // A GRU's gates are update, reset and candidate.
  template <class T>
  static void open_gru_gates(const Step<T>& step) {
    sum_gates(step, 2);
    step.functions[0].apply_clipped(step.gates, 2 * step.size);
    for (int64_t i = 0; i < step.size; ++i) step.cell[i] = step.gates[step.size + i] * step.hidden[i];
  }

  template <class T>
  void advance_gru(const Step<T>& step) const {
    const int64_t size = step.size;
    const bool has_biases = step.input_biases != nullptr;
    for (int64_t i = 2 * size; i < 3 * size; ++i) {
      const T recurrent = step.gates[i] + (has_biases ? step.recurrent_biases[i] : 0);
      step.gates[i] = step.inputs[i] + (has_biases ? step.input_biases[i] : 0) +
                      (attributes_.resets_first ? recurrent : step.gates[i - size] * recurrent);
    }
    T* candidate = step.gates + 2 * size;
    step.functions[1].apply_clipped(candidate, size);
    for (int64_t i = 0; i < size; ++i)
      step.hidden[i] = (1 - step.gates[i]) * candidate[i] + step.gates[i] * step.hidden[i];
  }

  template <class T>
  void advance_lstm(const Step<T>& step) const {
    sum_gates(step, 4);
    advance_lstm_cell(attributes_, step.functions, step.peepholes, step.size, step.gates, step.cell, step.hidden);
  }

  std::vector<Projection> projections_;           // W, R, and the part of R that comes after the reset gate.
  std::vector<ByteProjection> byte_projections_;  // In their place.
};

}  // namespace

RecurrentAttributes::RecurrentAttributes(const Node& node)
    : cell(node.op_type.ends_with("LSTM") ? kLstm
           : node.is("GRU")               ? kGru
                                          : kPlain),
      direction(node.attributes.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
      directions(direction == Direction::Both ? 2 : 1),
      hidden_size(node.attributes.integer("hidden_size", -1)),
      batch_first(node.attributes.flag("layout", false)),
      coupled_gates(node.attributes.flag("input_forget", false)),
      has_byte_weights(node.op_type == "DynamicQuantizeLSTM"),
      resets_first(cell == kGru && !node.attributes.flag("linear_before_reset", false)),
      functions(GateFunction::parse(node.attributes, default_functions(cell), directions)) {}

RecurrentAttributes::Sizes RecurrentAttributes::sizes_of(const Operands& operands) const {
  require_rank(operands.input(kSequence), "X", 3);
  require_rank(operands.input(kRecurrence), "R", 3);
  const Shape& shape = operands.input(kSequence).shape();
  const int64_t hidden = operands.input(kRecurrence).shape()[has_byte_weights ? 1 : 2];
  if (hidden_size >= 0 && hidden != hidden_size)
    fail_argument("R is {}, but hidden_size is {}.", operands.input(kRecurrence), hidden_size);
  checked_multiply(hidden, 8);
  return {shape[batch_first ? 1 : 0], shape[batch_first ? 0 : 1], shape[2], hidden, cell * hidden};
}

std::span<const GateFunction> RecurrentAttributes::functions_of(int64_t which_direction) const {
  const size_t count = functions.size() / static_cast<size_t>(directions);
  return std::span(functions).subspan(static_cast<size_t>(which_direction) * count, count);
}

void register_recurrent(Registry& registry) {
  const auto add = [&](std::string_view name) -> OperatorDefinition& {
    return registry.add<Recurrent>(name).keeps_type().widens(kHalves).attributes(
        {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "layout",
         "output_sequence"});
  };
  add("RNN").inputs(3, 6).outputs(0, 2);
  add("GRU").inputs(3, 6).outputs(0, 2).attributes({"linear_before_reset"});
  add("LSTM").inputs(3, 8).outputs(0, 3).attributes({"input_forget"});
  registry.add<Recurrent>("com.microsoft.DynamicQuantizeLSTM")
      .inputs(12)
      .optional_inputs({3, 4, 5, 6, 7})
      .outputs(0, 3)
      .keeps_type()
      .attributes(
          {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "input_forget"});
}

}  // namespace loadstone
