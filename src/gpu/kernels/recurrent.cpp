// RNN, GRU and LSTM: one product for the input of all steps, and then a launch for each step.
#include "ops/nn/recurrent.h"

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "gpu/kernels/product.h"

namespace loadstone::gpu {
namespace {

static_assert(shader::kGruCell == RecurrentAttributes::kGru && shader::kLstmCell == RecurrentAttributes::kLstm);

class RecurrentKernel {
 public:
  explicit RecurrentKernel(LoadContext& load) : attributes_(attributes_of<RecurrentAttributes>(load.op)) {
    const Constant* weight = load.node.constant_input(kWeights);
    if (weight != nullptr && weight->shape().rank() == 3 && weight->size() > 0)
      weights_ = RightMatrix::of_floats(load, "gates", layout_of(weight->shape()), RightMatrix::Order::Depth);
  }

  void operator()(KernelContext& context) const {
    const RecurrentAttributes::Sizes sizes = attributes_.sizes_of(context);
    const Shape shape = {attributes_.directions, sizes.batch, sizes.hidden};
    std::array states = {scratch_view(context, shape), scratch_view(context, shape)};
    const View cells = scratch_view(context, shape);
    for (const auto& [input, state] : {std::pair(kFirstHidden, states[0]), std::pair(kFirstCell, cells)}) {
      // As in ONNX Runtime, an item of no steps ends with zeros.
      if (context.has_input(input) && sizes.steps > 0) {
        copy(context, by_direction(input_view(context, input)), state);
      } else {
        fill_with_zeros(context, state);
      }
    }
    if (sizes.steps > 0) take_steps(context, sizes, states, cells.memory);
    for (const auto& [output, state] : {std::pair(1, states[0]), std::pair(2, cells)}) {
      if (context.has_output(output)) copy(context, state, by_direction(output_view(context, output)));
    }
  }

 private:
  using enum RecurrentAttributes::Input;

  // The gates of all directions are the columns.
  static RightLayout layout_of(const Shape& weights) {
    return {{1, weights[2], 1, weights[0] * weights[1]}, {0, 1, 0, weights[2]}};
  }

  View by_direction(const View& state) const { return attributes_.batch_first ? state.transposed({1, 0, 2}) : state; }

  Memory project_input(KernelContext& context, const RecurrentAttributes::Sizes& sizes) const {
    const int64_t columns = attributes_.directions * sizes.gates;
    const Product product = {.window = window_of_matrix(sizes.input, 1, columns), .rows = sizes.steps * sizes.batch};
    const Memory projected = context.scratch(checked_multiply(product.rows, columns));
    for (const RightSlice& slice : weights_.slices(context, layout_of(context.input(kWeights).shape())))
      multiply(context, product, slice, {projected});
    return projected;
  }

  shader::RecurrentParameters parameters_of(KernelContext& context, const RecurrentAttributes::Sizes& sizes) const {
    const int64_t directions = attributes_.directions;
    const int64_t row = directions * sizes.gates;
    const int64_t pair = directions * sizes.hidden;
    const bool batch_first = attributes_.batch_first;
    shader::RecurrentParameters parameters = {
        .row_steps =
            batch_first ? quad(row, sizes.steps * row, sizes.gates) : quad(sizes.batch * row, row, sizes.gates),
        .output_steps = batch_first ? quad(pair, sizes.steps * pair, sizes.hidden)
                                    : quad(sizes.batch * pair, sizes.hidden, sizes.batch * sizes.hidden),
        .steps = narrow(sizes.steps),
        .batch = narrow(sizes.batch),
        .hidden = narrow(sizes.hidden),
        .directions = narrow(directions),
        .is_reverse = attributes_.direction == RecurrentAttributes::Direction::Reverse,
        .has_lengths = context.has_input(kLengths),
        .has_biases = context.has_input(kBiases),
        .has_peepholes = context.has_input(kPeepholes),
        .has_output = context.has_output(0),
        .couples_gates = attributes_.coupled_gates,
        .check = context.add_check("sequence_lens holds", message(", but the input has {} steps.", sizes.steps)),
        .clip = attributes_.functions[0].clip()};
    for (int64_t direction = 0; direction < directions; ++direction) {
      const std::span<const GateFunction> functions = attributes_.functions_of(direction);
      for (size_t i = 0; i < functions.size(); ++i) {
        const kernels::Activation activation = functions[i].activation().value_or(kernels::Activation());
        parameters.functions[direction][i] = static_cast<int>(activation.function);
        parameters.alphas[direction][i] = activation.alpha;
        parameters.betas[direction][i] = activation.beta;
      }
    }
    return parameters;
  }

  // The first of the states is the latest, before and after.
  void take_steps(KernelContext& context, const RecurrentAttributes::Sizes& sizes, std::array<View, 2>& states,
                  const Memory& cells) const {
    const Memory projected = project_input(context, sizes);
    const Memory output = context.has_output(0) ? context.output_memory(0) : context.scratch(1);
    const int64_t units = states[0].shape.element_count();
    shader::RecurrentParameters parameters = parameters_of(context, sizes);
    const auto launch = [&](int phase) {
      context.launch(
          "recurrent", std::array<int32_t, 2>{attributes_.cell, phase}, parameters,
          {output, Memory::kStatus, states[1].memory, cells},
          std::array{states[0].memory, projected, context.input_memory(kRecurrence), context.input_memory(kBiases),
                     context.input_memory(kPeepholes), context.input_memory(kLengths)},
          groups_for(units * shader::kUnitLanes), units * sizes.gates * kMemoryCost);
    };
    for (; parameters.number < parameters.steps; ++parameters.number) {
      if (attributes_.resets_first) launch(shader::kOpenGates);
      launch(attributes_.resets_first ? shader::kAfterReset : shader::kWholeStep);
      std::swap(states[0], states[1]);
    }
  }

  const RecurrentAttributes& attributes_;
  RightMatrix weights_;
};

std::string refusal_of_recurrent(const Node& /*node*/, const Operator& op) {
  const auto& attributes = attributes_of<RecurrentAttributes>(op);
  const auto has_shader = [](const GateFunction& gate) {
    using enum kernels::Unary;
    const std::optional<kernels::Activation> activation = gate.activation();
    return activation &&
           std::ranges::count(std::array{Clamp, HardSigmoid, LeakyRelu, Sigmoid, Tanh}, activation->function) > 0;
  };
  return std::ranges::all_of(attributes.functions, has_shader) ? "" : "one of its activations has no shader";
}

}  // namespace

void add_recurrent_kernels(KernelSet& kernels) {
  for (const char* name : {"GRU", "LSTM", "RNN"}) {
    kernels.add(name, [](LoadContext& load) { return RecurrentKernel(load); })
        .multiplies({RecurrentAttributes::kSequence})
        .integers_in({RecurrentAttributes::kLengths})
        .unless(refusal_of_recurrent);
  }
}

}  // namespace loadstone::gpu
