#include "ops/evaluate.h"

#include <array>
#include <deque>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "base/limits.h"
#include "base/memory_budget.h"
#include "base/string_storage.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

ElementType widened(ElementType type) {
  if ((kHalves | kByteFloats).has(type)) return ElementType::Float32;
  return type == ElementType::Uint32 ? ElementType::Int64 : ElementType::Int32;
}

void run_widened(const Operator& op, const OperatorDefinition& definition, Context& context) {
  const TypeSet types = definition.widened_types;
  std::deque<Operand> copies;
  std::vector<const Operand*> inputs(context.inputs().begin(), context.inputs().end());
  std::vector<Operand*> outputs(context.outputs().begin(), context.outputs().end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Operand*& input = inputs[i];
    if (input == nullptr || !types.has(input->tensor.type()) || definition.is_cache_input(i)) continue;
    const Tensor& narrow = input->tensor;
    const bool is_packed = narrow.storage().buffer == nullptr;
    const ElementType type = widened(narrow.type());
    Operand& wide =
        copies.emplace_back(Operand{is_packed ? Tensor(type, narrow.shape(), {}) : Tensor(type, narrow.shape())});
    if (!is_packed) convert_quickly(context.threads(), narrow, wide.tensor);
    input = &wide;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Operand*& output = outputs[i];
    const std::optional<size_t> past = definition.cache_input_of(i);
    if (output == nullptr || !types.has(output->tensor.type()) || (past && context.has_input(static_cast<int>(*past))))
      continue;
    output = &copies.emplace_back(Operand{Tensor(widened(output->tensor.type()), output->tensor.shape())});
  }
  Context wide({inputs, outputs}, context.scratch<std::byte>(), context.threads());
  op.run(wide);
  for (int i = 0; i < context.output_count(); ++i) {
    if (outputs[i] != context.outputs()[i]) convert_quickly(context.threads(), outputs[i]->tensor, context.output(i));
  }
}

constexpr int kMostInputsOfPieces = 3;

bool can_run_in_pieces(const OperatorDefinition& definition, const Context& context) {
  if (!definition.is_elementwise || context.input_count() > kMostInputsOfPieces || context.output_count() != 1)
    return false;
  const auto suits = [&](const Operand* operand) {
    return operand == nullptr || (operand->row_stride == 0 && (kNumbers | kBooleans).has(operand->tensor.type()) &&
                                  (operand->tensor.size() == 1 || operand->tensor.shape() == context.output_shape(0)));
  };
  return std::ranges::all_of(context.inputs(), suits) && suits(context.outputs()[0]);
}

// The wide copies of a piece stay in the first-level cache.
void run_widened_pieces(const Operator& op, TypeSet types, const Context& context) {
  constexpr int64_t kPiece = 2048;
  const int64_t size = context.output(0).size();
  const Threads alone = context.threads().alone();
  context.threads().for_ranges(ceil_div(size, kPiece), 4 * kPiece, [&](int64_t first, int64_t last) {
    alignas(kAlignment) std::array<std::array<int64_t, kPiece>, kMostInputsOfPieces + 1> buffers;
    std::array<Operand, kMostInputsOfPieces + 1> operands;
    std::array<const Operand*, kMostInputsOfPieces> inputs{};
    Operand* const output = &operands.back();
    for (int64_t start = first * kPiece; start < last * kPiece; start += kPiece) {
      // It keeps the rank, on which broadcasting before opset 7 depends.
      const auto piece_of = [&](const Tensor& whole) {
        if (whole.size() == 1) return Tensor::borrow(whole.type(), whole.shape(), whole.data());
        Shape shape = Shape::filled(whole.rank(), 1);
        shape.back() = std::min(kPiece, size - start);
        return Tensor::borrow(whole.type(), shape, whole.data() + start * bits_of(whole.type()) / 8);
      };
      const auto wide_form = [&](const Tensor& piece, size_t buffer) {
        return types.has(piece.type()) ? Tensor::borrow(widened(piece.type()), piece.shape(), buffers[buffer].data())
                                       : piece;
      };
      for (int i = 0; i < context.input_count(); ++i) {
        if (!context.has_input(i)) continue;
        const Tensor piece = piece_of(context.input(i));
        operands[i].tensor = wide_form(piece, i);
        if (types.has(piece.type())) convert_quickly(piece, operands[i].tensor);
        inputs[i] = &operands[i];
      }
      Tensor result = piece_of(context.output(0));
      output->tensor = wide_form(result, kMostInputsOfPieces);
      Context wide({std::span(inputs).first(context.inputs().size()), {&output, 1}}, nullptr, alone);
      op.run(wide);
      if (types.has(result.type())) convert_quickly(output->tensor, result);
    }
  });
}

// Supposes that a node that makes more strings than any input has repeats the longest.
double most_bytes_made(const Operands& node) {
  const auto holds_strings = [](const Operand* operand) {
    return operand != nullptr && operand->tensor.type() == ElementType::String;
  };
  double read = 0;
  double made = 0;
  double bytes = 0;
  size_t longest = 0;
  for (const Operand* output : node.outputs()) {
    if (output != nullptr) bytes += static_cast<double>(output->tensor.byte_size());
    if (holds_strings(output)) made += static_cast<double>(output->tensor.size());
  }
  for (const Operand* input : node.inputs()) {
    if (made == 0 || !holds_strings(input)) continue;
    read = std::max(read, static_cast<double>(input->tensor.size()));
    for (const std::string& text : input->tensor.elements<std::string>()) longest = std::max(longest, text.size());
  }
  return bytes + (made > read ? made * static_cast<double>(longest) : 0);
}

}  // namespace

void run_operator(const Operator& op, const OperatorDefinition& definition, Context& context) {
  const auto is_widened = [&](const Operand* operand) {
    return operand != nullptr && definition.widened_types.has(operand->tensor.type());
  };
  if (std::ranges::any_of(context.inputs(), is_widened) || std::ranges::any_of(context.outputs(), is_widened)) {
    can_run_in_pieces(definition, context) ? run_widened_pieces(op, definition.widened_types, context)
                                           : run_widened(op, definition, context);
  } else {
    op.run(context);
  }
  if (!memory_is_capped()) return;
  for (const Operand* output : context.outputs()) {
    if (output != nullptr) charge_for_characters(output->tensor);
  }
}

LooseOutputs::LooseOutputs(const Node& node) : operands(node.outputs.size()) {
  for (size_t i = 0; i < operands.size(); ++i) pointers.push_back(node.outputs[i] != nullptr ? &operands[i] : nullptr);
}

void run_now(const Operator& op, const OperatorDefinition& definition, const Planning& plan, const Threads& threads) {
  for (Operand* output : plan.outputs()) {
    if (output != nullptr) output->tensor = Tensor(output->tensor.type(), output->tensor.shape());
  }
  if (!plan.has_output_elements()) return;
  const std::shared_ptr<void> scratch = plan.scratch_bytes() > 0 ? allocate(plan.scratch_bytes()) : nullptr;
  const Threads alone = threads.alone();
  Context context(plan, static_cast<std::byte*>(scratch.get()), alone);
  run_operator(op, definition, context);
}

std::vector<Tensor> evaluate(const Node& node, const OperatorDefinition& definition, size_t most_bytes,
                             const Threads& threads, const Tensor* first_input) {
  std::vector<Operand> operands(node.inputs.size());
  std::vector<const Operand*> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    operands[i].tensor = i == 0 && first_input != nullptr ? *first_input : node.inputs[i]->constant->tensor();
    inputs[i] = &operands[i];
  }
  LooseOutputs outputs(node);
  try {
    const std::unique_ptr<Operator> op = definition.create(node);
    Planning plan({inputs, outputs.pointers}, 1);
    op->prepare(plan);
    if (most_bytes_made(plan) > static_cast<double>(most_bytes) || plan.scratch_bytes() > limits::kFoldingGrowthBytes)
      return {};
    run_now(*op, definition, plan, threads);
  } catch (const Error&) {
    return {};  // The node may be in a branch that never runs. If it does run, the error comes then.
  }
  std::vector<Tensor> results;
  for (Operand& output : outputs.operands) results.push_back(std::move(output.tensor));
  return results;
}

}  // namespace loadstone
