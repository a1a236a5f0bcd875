#include "runtime/device/partition_plan.h"

#include "base/arithmetic.h"
#include "ops/evaluate.h"

namespace loadstone {

PartitionPlan::PartitionPlan(const PartitionProgram& program, Memory memory)
    : program_(program),
      memory_(memory),
      buffer_numbers_(program.constants.size(), kAbsent),
      made_on_device_(program.constants.size()),
      guards_(program.inputs.size()) {
  operands_.reserve(program.constants.size());
  for (const Tensor& constant : program.constants) operands_.push_back({constant});
}

void PartitionPlan::fetch_inputs(const PartitionProgram& program, std::span<Value> inputs, Stream* stream) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_tensor()) fail_argument("an input is {}, but must be a tensor.", inputs[i]);
    if (const ElementType type = program.inputs[i].type;
        type != ElementType::Undefined && inputs[i].tensor().type() != type)
      fail_argument("a value is {}, but the model made it {} before.", inputs[i], type);
    if (program.inputs[i].is_read_on_host) inputs[i] = on_device(inputs[i].tensor(), nullptr, stream);
  }
}

bool PartitionPlan::fits(std::span<const Value> inputs, std::span<const Value> outputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_layout_of(inputs[i], tensor(program_.inputs[i].value)) || !guards_[i].admits(inputs[i].tensor()))
      return false;
  }
  return find_inputs_in_place(inputs, outputs) == inputs_in_place_;
}

std::vector<size_t> PartitionPlan::find_inputs_in_place(std::span<const Value> inputs,
                                                        std::span<const Value> outputs) const {
  std::vector<size_t> found;
  for (const auto& [input, output] : program_.caches) {
    const Tensor& past = inputs[input].tensor();
    if (past.storage().device != nullptr && past.storage().offset % memory_.alignment == 0 &&
        has_layout_of(outputs[output], past) && share_start(past, outputs[output].tensor()))
      found.push_back(input);
  }
  return found;
}

void PartitionPlan::take_inputs(std::span<const Value> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) operands_[program_.inputs[i].value].tensor = inputs[i].tensor();
}

void PartitionPlan::release_inputs() {
  for (const PartitionInput& input : program_.inputs) operands_[input.value].tensor.storage() = {};
}

void PartitionPlan::make(std::span<const Value> inputs, std::span<const Value> outputs, const Threads& threads,
                         FunctionRef<void(size_t, const Operands&)> record) {
  take_inputs(inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PartitionInput& input = program_.inputs[i];
    if (input.elements_matter || input.is_length) guards_[i] = {inputs[i].tensor(), !input.elements_matter};
  }
  inputs_in_place_ = find_inputs_in_place(inputs, outputs);
  for (const size_t input : inputs_in_place_) {
    const Tensor& cache = inputs[input].tensor();
    const int number = buffer_numbers_[program_.inputs[input].value] =
        add_buffer(cache.byte_size(), cache.type(), -1, -1);
    buffers_[number].input = static_cast<int>(input);
  }
  for (step_ = 0; step_ < std::ssize(program_.steps); ++step_) {
    try {
      plan_step(threads, record);
    } catch (const Error& error) {
      throw error.within(program_.steps[step_].label.description);
    }
  }
  for (const int output : program_.outputs) {
    if (made_on_device_[output]) buffer_of(output);
  }
}

void PartitionPlan::refresh(std::span<const Value> inputs, const Threads& threads) {
  take_inputs(inputs);
  for (const PartitionStep& step : program_.steps) {
    if (step.phase != PartitionStep::Phase::Host) continue;
    try {
      Planning planning(operands_of(step), 1);
      step.op->prepare(planning);
      run_now(*step.op, *step.definition, planning, threads);
    } catch (const Error& error) {
      throw error.within(step.label.description);
    }
  }
}

Operands PartitionPlan::operands_of(const PartitionStep& step) {
  ports_.clear();
  for (const auto* values : {&step.inputs, &step.outputs}) {
    for (const int value : *values) ports_.push_back(value != kAbsent ? &operands_[value] : nullptr);
  }
  return {std::span(ports_).first(step.inputs.size()), std::span(ports_).subspan(step.inputs.size())};
}

void PartitionPlan::plan_step(const Threads& threads, FunctionRef<void(size_t, const Operands&)> record) {
  const PartitionStep& step = program_.steps[step_];
  requests_.clear();
  Planning planning(operands_of(step), 1, &requests_);
  step.op->prepare(planning);
  if (step.phase != PartitionStep::Phase::Device) return run_now(*step.op, *step.definition, planning, threads);

  if (const std::optional<size_t> length = step.definition->length_input) {
    const auto input = std::ranges::find(program_.inputs, step.inputs[*length], &PartitionInput::value);
    if (input != program_.inputs.end()) guards_[input - program_.inputs.begin()].limit_to(planning.capacity());
  }
  for (const int output : step.outputs) {
    if (output != kAbsent) made_on_device_[output] = true;
  }
  keep_caches_in_place(step);
  if (!share_buffer(step) && planning.has_output_elements()) record(static_cast<size_t>(step_), planning);
}

ElementType PartitionPlan::storage_type(int value) const {
  const ElementType chosen = program_.storage_types[value];
  return chosen != ElementType::Undefined ? chosen : tensor(value).type();
}

// A cache that is too small gets a present of its own, which the caller's tensor then does not fit.
void PartitionPlan::keep_caches_in_place(const PartitionStep& step) {
  for (const auto& [input, output] : step.definition->caches) {
    const int past = input < step.inputs.size() ? step.inputs[input] : kAbsent;
    const int present = output < step.outputs.size() ? step.outputs[output] : kAbsent;
    if (past == kAbsent || present == kAbsent || buffer_numbers_[past] == kAbsent) continue;
    if (buffer_holding(past).input != kAbsent && !made_on_device_[past] && has_layout_of(tensor(present), tensor(past)))
      buffer_numbers_[present] = buffer_numbers_[past];
  }
}

// An output that has the very bytes of an input needs no work.
bool PartitionPlan::share_buffer(const PartitionStep& step) {
  const bool is_view = requests_.size() == 1 && requests_[0].kind == AliasRequest::Kind::View;
  if (step.outputs.size() != 1 || !(is_view || step.converts)) return false;
  const int input = step.inputs[is_view ? requests_[0].input : 0];
  const int output = step.outputs[0];
  const bool is_weight = program_.constants[input].type() != ElementType::Undefined;
  if (is_weight || tensor(input).size() != tensor(output).size() || storage_type(input) != storage_type(output))
    return false;
  buffer_numbers_[output] = buffer_of(input);
  return true;
}

int PartitionPlan::add_buffer(size_t bytes, ElementType type, int first_step, int last_step) {
  // An empty buffer has some room too, since a device may not bind nothing.
  buffers_.push_back({round_up(std::max<size_t>(bytes, 1), memory_.alignment), type});
  const int number = static_cast<int>(lifetimes_.size());
  lifetimes_.push_back({first_step, last_step, buffers_.back().bytes, 0, number});
  return number;
}

int PartitionPlan::buffer_of(int value) {
  if (buffer_numbers_[value] == kAbsent) {
    const ElementType type = storage_type(value);
    const int64_t bytes = checked_multiply(tensor(value).size(), bits_of(type) / 8);
    if (std::cmp_greater(bytes, memory_.block_bytes)) {
      fail(ErrorCode::ProviderFail, "{} needs {} on the device, whose limit for one piece of memory is {}.",
           tensor(value), describe_bytes(bytes), describe_bytes(static_cast<int64_t>(memory_.block_bytes)));
    }
    if (!made_on_device_[value]) uploads_.push_back(value);
    buffer_numbers_[value] = add_buffer(static_cast<size_t>(bytes), type, made_on_device_[value] ? step_ : -1, step_);
  }
  lifetimes_[buffer_numbers_[value]].last_step = step_;
  return buffer_numbers_[value];
}

int PartitionPlan::add_scratch(size_t bytes, ElementType type) { return add_buffer(bytes, type, step_, step_); }

int PartitionPlan::add_lasting_buffer(size_t bytes) {
  return add_buffer(bytes, ElementType::Int32, -1, static_cast<int>(program_.steps.size()));
}

void PartitionPlan::lay_out() {
  std::erase_if(lifetimes_, [&](const BufferLifetime& lifetime) { return buffers_[lifetime.id].input != kAbsent; });
  plan_memory(lifetimes_, memory_.alignment, memory_.block_bytes);
  for (const BufferLifetime& placed : lifetimes_) {
    Buffer& placed_buffer = buffers_[placed.id];
    placed_buffer.block = placed.offset / memory_.block_bytes;
    placed_buffer.offset = placed.offset % memory_.block_bytes;
    block_sizes_.resize(std::max(block_sizes_.size(), placed_buffer.block + 1));
    block_sizes_[placed_buffer.block] =
        std::max(block_sizes_[placed_buffer.block], placed_buffer.offset + placed_buffer.bytes);
  }
  lifetimes_ = {};
}

}  // namespace loadstone
