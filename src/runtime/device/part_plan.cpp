#include "runtime/device/part_plan.h"

#include "base/arithmetic.h"
#include "ops/evaluate.h"

namespace loadstone {

PartPlan::PartPlan(const PartProgram& program, Memory memory)
    : program_(program),
      memory_(memory),
      homes_(program.constants.size(), kAbsent),
      made_on_device_(program.constants.size()),
      input_copies_(program.inputs.size()) {
  operands_.reserve(program.constants.size());
  for (const Tensor& constant : program.constants) operands_.push_back({constant});
}

void PartPlan::fetch_inputs(const PartProgram& program, std::span<Value> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_tensor()) fail_argument("an input is {}, but must be a tensor.", inputs[i]);
    if (const ElementType type = program.inputs[i].type;
        type != ElementType::Undefined && inputs[i].tensor().type() != type)
      fail_argument("a value is {}, but the model made it {} before.", inputs[i], type);
    if (program.inputs[i].is_read_on_host) inputs[i] = on_device(inputs[i].tensor(), nullptr);
  }
}

bool PartPlan::fits(std::span<const Value> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PartInput& input = program_.inputs[i];
    if (!has_layout_of(inputs[i], tensor(input.value))) return false;
    if (input.elements_matter && !has_same_elements(inputs[i].tensor(), input_copies_[i])) return false;
  }
  return true;
}

void PartPlan::take_inputs(std::span<const Value> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) operands_[program_.inputs[i].value].tensor = inputs[i].tensor();
}

void PartPlan::release_inputs() {
  for (const PartInput& input : program_.inputs) operands_[input.value].tensor.storage() = {};
}

void PartPlan::make(std::span<const Value> inputs, const Threads& threads,
                    FunctionRef<void(size_t, const Operands&)> record) {
  take_inputs(inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (program_.inputs[i].elements_matter) input_copies_[i] = inputs[i].tensor().clone();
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

void PartPlan::refresh(std::span<const Value> inputs, const Threads& threads) {
  take_inputs(inputs);
  for (const PartStep& step : program_.steps) {
    if (step.site != PartStep::Site::Host) continue;
    try {
      Planning planning(operands_of(step), 1);
      step.op->prepare(planning);
      run_now(*step.op, *step.definition, planning, threads);
    } catch (const Error& error) {
      throw error.within(step.label.description);
    }
  }
}

Operands PartPlan::operands_of(const PartStep& step) {
  ports_.clear();
  for (const auto* values : {&step.inputs, &step.outputs}) {
    for (const int value : *values) ports_.push_back(value != kAbsent ? &operands_[value] : nullptr);
  }
  return {std::span(ports_).first(step.inputs.size()), std::span(ports_).subspan(step.inputs.size())};
}

void PartPlan::plan_step(const Threads& threads, FunctionRef<void(size_t, const Operands&)> record) {
  const PartStep& step = program_.steps[step_];
  requests_.clear();
  Planning planning(operands_of(step), 1, &requests_);
  step.op->prepare(planning);
  if (step.site != PartStep::Site::Device) return run_now(*step.op, *step.definition, planning, threads);

  for (const int output : step.outputs) {
    if (output != kAbsent) made_on_device_[output] = true;
  }
  if (!share_buffer(step) && planning.has_output_elements()) record(static_cast<size_t>(step_), planning);
}

// An output that is the whole of an input needs no work.
bool PartPlan::share_buffer(const PartStep& step) {
  if (requests_.size() != 1 || step.outputs.size() != 1 || requests_[0].kind != AliasRequest::Kind::View) return false;
  const int input = step.inputs[requests_[0].input];
  const int output = step.outputs[0];
  const bool is_weight = program_.constants[input].type() != ElementType::Undefined;
  if (is_weight || tensor(input).size() != tensor(output).size()) return false;
  homes_[output] = buffer_of(input);
  return true;
}

int PartPlan::add_buffer(size_t bytes, int first_step, int last_step) {
  // An empty buffer has some room too, since a device may not bind nothing.
  buffers_.push_back({round_up(std::max<size_t>(bytes, 1), memory_.alignment)});
  const int number = static_cast<int>(lifetimes_.size());
  lifetimes_.push_back({first_step, last_step, buffers_.back().bytes, 0, number});
  return number;
}

int PartPlan::buffer_of(int value) {
  if (homes_[value] == kAbsent) {
    const int64_t bytes = checked_multiply(tensor(value).size(), static_cast<int64_t>(memory_.element_bytes));
    if (std::cmp_greater(bytes, memory_.block_bytes)) {
      fail(ErrorCode::ProviderFail, "{} needs {} on the device, whose limit for one piece of memory is {}.",
           tensor(value), describe_bytes(bytes), describe_bytes(static_cast<int64_t>(memory_.block_bytes)));
    }
    if (!made_on_device_[value]) arrivals_.push_back(value);
    homes_[value] = add_buffer(static_cast<size_t>(bytes), made_on_device_[value] ? step_ : -1, step_);
  }
  lifetimes_[homes_[value]].last_step = step_;
  return homes_[value];
}

int PartPlan::add_scratch(size_t bytes) { return add_buffer(bytes, step_, step_); }

int PartPlan::add_lasting_buffer(size_t bytes) {
  return add_buffer(bytes, -1, static_cast<int>(program_.steps.size()));
}

void PartPlan::lay_out() {
  plan_memory(lifetimes_, memory_.alignment, memory_.block_bytes);
  for (const BufferLifetime& placed : lifetimes_) {
    Buffer& home = buffers_[placed.id];
    home.block = placed.offset / memory_.block_bytes;
    home.offset = placed.offset % memory_.block_bytes;
    block_sizes_.resize(std::max(block_sizes_.size(), home.block + 1));
    block_sizes_[home.block] = std::max(block_sizes_[home.block], home.offset + home.bytes);
  }
  lifetimes_ = {};
}

}  // namespace loadstone
