// ONNX Runtime's AttnLSTM: an LSTM whose next input includes what Bahdanau's attention reads from a memory.
#include <cmath>

#include "base/copy.h"
#include "ops/families.h"
#include "ops/nn/plain_product.h"
#include "ops/nn/recurrent.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class AttentionLstm final : public OperatorWith<RecurrentAttributes> {
 public:
  explicit AttentionLstm(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    const ElementType type = plan.input(kSequence, kFloats).type();
    const Sizes sizes = sizes_of(plan);
    const int64_t directions = attributes_.directions;
    const Shape state = {directions, sizes.batch, sizes.hidden};
    const auto check = [&](int input, std::string_view role, const Shape& shape) {
      require_if_given(plan, input, role, {type}, shape);
    };
    check(kWeights, "W", {directions, sizes.gates, checked_add(sizes.input, sizes.attended)});
    check(kRecurrence, "R", {directions, sizes.gates, sizes.hidden});
    check(kBiases, "B", {directions, 2 * sizes.gates});
    check(kFirstHidden, "initial_h", state);
    check(kFirstCell, "initial_c", state);
    check(kPeepholes, "P", {directions, 3 * sizes.hidden});
    check(kQueryWeights, "QW", {directions, sizes.hidden, sizes.key});
    check(kMemoryWeights, "MW", {directions, sizes.memory, sizes.key});
    check(kScoreWeights, "V", {directions, sizes.key});
    check(kMemory, "M", {sizes.batch, sizes.slots, sizes.memory});
    check(kLayerWeights, "AW", {directions, checked_add(sizes.hidden, sizes.memory), sizes.attended});
    for (const int input : {int{kLengths}, int{kMemoryLengths}})
      require_if_given(plan, input, "the lengths", {ElementType::Int32}, {sizes.batch});
    plan.set_output(0, type, joined({sizes.steps}, state));
    plan.set_output(1, type, state);
    plan.set_output(2, type, state);
    Scratch scratch;
    buffers_in<double>(scratch, sizes);
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const Sizes sizes = sizes_of(context);
    if (context.has_output(0)) fill_with_zeros(context.output(0));
    dispatch_float(context.input(kSequence).type(), [&]<class T>() {
      Scratch scratch(context);
      const Buffers<T> buffers = buffers_in<T>(scratch, sizes);
      for (int64_t i = 0; i < attributes_.directions * sizes.batch; ++i)
        run_item(context, sizes, i / sizes.batch, i % sizes.batch, buffers);
    });
  }

 private:
  using enum RecurrentAttributes::Input;
  enum MoreInputs { kQueryWeights = 8, kMemoryWeights, kScoreWeights, kMemory, kMemoryLengths, kLayerWeights };

  struct Sizes : RecurrentAttributes::Sizes {
    int64_t slots, memory, key, attended;
  };

  template <class T>
  struct Buffers {
    T* input;   // Followed by what was attended to.
    T* hidden;  // Followed by what was read from the memory.
    T *cell, *gates, *recurrent, *keys, *query, *scores;
  };

  Sizes sizes_of(const Operands& operands) const {
    for (const int input : {kMemory, kMemoryWeights, kLayerWeights}) {
      if (operands.has_input(input)) require_rank(operands.input(input), message("input {}", input), 3);
    }
    const Shape& memory = operands.input(kMemory).shape();
    return {attributes_.sizes_of(operands), memory[1], memory[2], operands.input(kMemoryWeights).shape()[2],
            operands.has_input(kLayerWeights) ? operands.input(kLayerWeights).shape()[2] : memory[2]};
  }

  template <class T>
  static Buffers<T> buffers_in(Scratch& scratch, const Sizes& s) {
    return {scratch.take<T>(s.input + s.attended),
            scratch.take<T>(checked_add(s.hidden, s.memory)),
            scratch.take<T>(s.hidden),
            scratch.take<T>(s.gates),
            scratch.take<T>(s.gates),
            scratch.take<T>(checked_multiply(s.slots, s.key)),
            scratch.take<T>(s.key),
            scratch.take<T>(s.slots)};
  }

  // Null if the input is left out.
  template <class T>
  static const T* entry_of(const Context& context, int input, int64_t index) {
    const Tensor* given = context.optional_input(input);
    return given != nullptr ? given->data<T>() + index * (given->size() / given->shape()[0]) : nullptr;
  }

  static int64_t length_in(const Context& context, int input, int64_t item, int64_t least, int64_t most) {
    const int64_t length = context.has_input(input) ? context.input(input).data<int32_t>()[item] : most;
    if (length < least || length > most)
      fail_argument("input {} holds the length {}, which must be from {} to {}.", input, length, least, most);
    return length;
  }

  template <class T>
  void run_item(Context& context, const Sizes& s, int64_t direction, int64_t item, const Buffers<T>& b) const {
    const int64_t length = length_in(context, kLengths, item, 0, s.steps);
    const int64_t slots = length_in(context, kMemoryLengths, item, 1, s.slots);
    const auto weights = [&](int input) { return entry_of<T>(context, input, direction); };
    const T* memory = entry_of<T>(context, kMemory, item);
    plain_product<T>({memory, s.memory, 1}, {weights(kMemoryWeights), s.key, 1}, slots, s.memory, s.key, b.keys);
    for (const auto& [input, state] : {std::pair(kFirstHidden, b.hidden), std::pair(kFirstCell, b.cell)}) {
      for (int64_t i = 0; i < s.hidden; ++i)
        state[i] = context.has_input(input) ? weights(input)[item * s.hidden + i] : 0;
    }
    std::fill_n(b.input + s.input, s.attended, T{0});
    const bool backward = attributes_.direction == RecurrentAttributes::Direction::Reverse || direction == 1;
    const int64_t place = direction * s.batch + item;
    for (int64_t step = 0; step < length; ++step) {
      context.threads().throw_if_cancelled();
      const int64_t time = backward ? length - 1 - step : step;
      std::copy_n(entry_of<T>(context, kSequence, time) + item * s.input, s.input, b.input);
      plain_product<T>({weights(kWeights), s.input + s.attended, 1}, {b.input, 1, 0}, s.gates, s.input + s.attended, 1,
                       b.gates);
      plain_product<T>({weights(kRecurrence), s.hidden, 1}, {b.hidden, 1, 0}, s.gates, s.hidden, 1, b.recurrent);
      const T* biases = weights(kBiases);
      for (int64_t i = 0; i < s.gates; ++i)
        b.gates[i] += b.recurrent[i] + (biases != nullptr ? biases[i] + biases[s.gates + i] : 0);
      advance_lstm_cell(attributes_, attributes_.functions_of(direction).data(), weights(kPeepholes), s.hidden, b.gates,
                        b.cell, b.hidden);
      if (context.has_output(0))
        std::copy_n(b.hidden, s.hidden,
                    context.output(0).data<T>() + (time * attributes_.directions * s.batch + place) * s.hidden);

      plain_product<T>({b.hidden, 0, 1}, {weights(kQueryWeights), s.key, 1}, 1, s.hidden, s.key, b.query);
      score(b, weights(kScoreWeights), slots, s.key);
      const bool has_layer = context.has_input(kLayerWeights);
      plain_product<T>({b.scores, 0, 1}, {memory, s.memory, 1}, 1, slots, s.memory,
                       has_layer ? b.hidden + s.hidden : b.input + s.input);
      if (has_layer)
        plain_product<T>({b.hidden, 0, 1}, {weights(kLayerWeights), s.attended, 1}, 1, s.hidden + s.memory, s.attended,
                         b.input + s.input);
    }
    if (context.has_output(1)) std::copy_n(b.hidden, s.hidden, context.output(1).data<T>() + place * s.hidden);
    if (context.has_output(2)) std::copy_n(b.cell, s.hidden, context.output(2).data<T>() + place * s.hidden);
  }

  template <class T>
  static void score(const Buffers<T>& b, const T* weights, int64_t slots, int64_t size) {
    for (int64_t slot = 0; slot < slots; ++slot)
      b.scores[slot] = static_cast<T>(
          sum_of_terms(size, [&](int64_t i) { return weights[i] * std::tanh(b.keys[slot * size + i] + b.query[i]); }));
    const T greatest = *std::max_element(b.scores, b.scores + slots);
    const auto total = static_cast<T>(sum_of_terms(slots, [&](int64_t i) { return std::exp(b.scores[i] - greatest); }));
    for (int64_t i = 0; i < slots; ++i) b.scores[i] = std::exp(b.scores[i] - greatest) / total;
  }
};

}  // namespace

void register_attention_lstm(Registry& registry) {
  registry.add<AttentionLstm>("com.microsoft.AttnLSTM")
      .inputs(12, 14)
      .optional_inputs({3, 4, 5, 6, 7})
      .outputs(0, 3)
      .keeps_type()
      .widens(kHalves)
      .attributes(
          {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "input_forget"});
}

}  // namespace loadstone
