#include "runtime/cpu/workspace.h"

#include "base/allocator.h"
#include "base/memory_budget.h"
#include "base/string_storage.h"
#include "ops/evaluate.h"

namespace loadstone::cpu {
namespace {

template <class Pointer>
std::vector<Tensor> layouts_of(std::span<Pointer> operands) {
  std::vector<Tensor> layouts;
  for (const Operand* operand : operands) {
    if (operand != nullptr) layouts.emplace_back(operand->tensor.type(), operand->tensor.shape(), Storage());
  }
  return layouts;
}

std::vector<Tensor> layouts_of(const std::vector<int>& chosen, const std::vector<Value>& slots) {
  std::vector<Tensor> layouts;
  for (const int slot : chosen) {
    if (slot != kAbsent && slots[slot].is_tensor())
      layouts.emplace_back(slots[slot].tensor().type(), slots[slot].tensor().shape(), Storage());
  }
  return layouts;
}

}  // namespace

class Workspace::DynamicCall final : public DynamicContext {
 public:
  DynamicCall(Workspace& workspace, const DynamicStage& stage, std::span<Value> slots)
      : workspace_(workspace), stage_(stage), slots_(slots) {}

  int input_count() const override { return static_cast<int>(stage_.inputs.size()); }

  const Value& input(int index) const override {
    return index < input_count() && stage_.inputs[index] != kAbsent ? slots_[stage_.inputs[index]] : none_;
  }

  const Value& offered_output(int index) const override { return slots_[stage_.outputs[index]]; }

  void set_output(int index, Value value) override {
    if (value.is_tensor() && memory_is_capped()) charge_for_characters(value.tensor());
    if (index < std::ssize(stage_.outputs) && stage_.outputs[index] != kAbsent)
      slots_[stage_.outputs[index]] = std::move(value);
  }

  const Threads& threads() const override { return workspace_.state_->threads; }
  Stream* stream() const override { return workspace_.state_->stream; }
  bool waits() const override { return workspace_.state_->waits; }

  void run_subgraph(size_t index, std::span<Value> inputs, std::span<Value> outputs) override {
    const DynamicStage::Callee& callee = stage_.callees[index];
    Frame& frame = workspace_.enter(*callee.program, inputs);
    for (size_t i = 0; i < callee.captures.size(); ++i)
      frame.slots[callee.program->inputs[inputs.size() + i]] = slots_[callee.captures[i]];
    workspace_.finish(*callee.program, frame, outputs);
  }

  void run_branch(size_t index) override {
    const Program& program = *stage_.callees[index].program;
    std::vector<Value>& results = workspace_.enter(program, {}).results;
    results.resize(program.outputs.size());
    run_subgraph(index, {}, results);
    for (int i = 0; i < std::ssize(results); ++i) set_output(i, std::exchange(results[i], {}));
  }

  Tensor new_tensor(ElementType type, Shape shape) override { return workspace_.pool_.make(type, std::move(shape)); }

 private:
  Workspace& workspace_;
  const DynamicStage& stage_;
  std::span<Value> slots_;
  Value none_;
};

template <class Work, class DescribeOperands>
void Workspace::run_node(const NodeLabel& label, const Work& work, const DescribeOperands& describe_operands) {
  state_->threads.throw_if_cancelled();
  try {
    if (state_->profile == nullptr) return work();
    const std::chrono::nanoseconds earlier = profiled_time_;
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
    Profile::Event& event = state_->profile->events.emplace_back(Profile::Event{
        label.name, label.op_type, "", start, duration, duration - (profiled_time_ - earlier), label.index});
    describe_operands(event);
    if (!event.outputs.empty()) event.output = to_string(event.outputs[0]);
    profiled_time_ = earlier + duration;
  } catch (const Error& error) {
    throw label.description.empty() ? error : error.within(label.description);
  }
}

void Workspace::run(const Program& program, std::span<Value> inputs, std::span<Value> outputs, const RunState& state) {
  state_ = &state;
  Frame& frame = enter(program, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int slot = program.outputs[i];
    // The inputs have the first slots.
    const bool is_computed = slot >= std::ssize(program.inputs) && frame.slots[slot].is_none();
    if (outputs[i].is_tensor() && is_computed) frame.slots[slot] = std::exchange(outputs[i], {});
  }
  finish(program, frame, outputs);
  pool_.end_run();
}

Workspace::Frame& Workspace::enter(const Program& program, std::span<Value> inputs) {
  const auto [found, is_new] = frames_.try_emplace(&program);
  Frame& frame = found->second;
  if (is_new) {
    frame.slots = program.initial_slots;
    frame.plans.resize(program.stages.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) frame.slots[program.inputs[i]] = std::exchange(inputs[i], {});
  return frame;
}

void Workspace::finish(const Program& program, Frame& frame, std::span<Value> outputs) {
  for (size_t number = 0; number < program.stages.size(); ++number) {
    const Stage& stage = program.stages[number];
    if (const auto* dynamic = std::get_if<DynamicStage>(&stage.work)) {
      DynamicCall call(*this, *dynamic, frame.slots);
      run_node(
          dynamic->label, [&] { dynamic->op->run(call); },
          [&](Profile::Event& event) {
            event.inputs = layouts_of(dynamic->inputs, frame.slots);
            event.outputs = layouts_of(dynamic->outputs, frame.slots);
          });
    } else {
      run_planned(std::get<PlannedStage>(stage.work), frame.plans[number], frame.slots);
    }
    for (const int slot : stage.dead_slots) frame.slots[slot] = {};
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = frame.slots[program.outputs[i]];
  for (const int slot : program.outputs) frame.slots[slot] = program.initial_slots[slot];
  for (const int slot : program.inputs) frame.slots[slot] = {};
}

void Workspace::run_planned(const PlannedStage& stage, std::vector<std::unique_ptr<Plan>>& plans,
                            std::span<Value> slots) {
  Plan& plan = plan_for(stage, plans, slots);
  if (!arena_ || plan.arena_bytes() > arena_bytes_) {
    // Some room to spare, for inputs that grow a little with each run. Pages that are never touched cost nothing.
    arena_.reset();
    arena_bytes_ = plan.arena_bytes() + (arena_bytes_ > 0 && !memory_is_capped() ? plan.arena_bytes() / 4 : 0);
    arena_ = allocate(arena_bytes_);
  }
  auto* arena = static_cast<std::byte*>(arena_.get());
  plan.bind(slots, arena, pool_);
  for (const Plan::Work& work : plan.work()) {
    Context context(work.operands, arena + work.scratch_offset, state_->threads);
    run_node(
        work.step->label, [&] { run_operator(*work.step->op, *work.step->definition, context); },
        [&](Profile::Event& event) {
          event.inputs = layouts_of(context.inputs());
          event.outputs = layouts_of(context.outputs());
        });
  }
  plan.publish(slots);
}

Plan& Workspace::plan_for(const PlannedStage& stage, std::vector<std::unique_ptr<Plan>>& plans,
                          std::span<const Value> slots) {
  auto found = std::ranges::find_if(plans, [&](const std::unique_ptr<Plan>& plan) { return plan->fits(slots); });
  if (found == plans.end()) {
    if (plans.size() < kPlansKept) plans.push_back(std::make_unique<Plan>(stage));
    found = plans.end() - 1;
    const auto start = std::chrono::steady_clock::now();
    (*found)->make(slots, state_->threads);
    if (state_->profile != nullptr) {
      const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
      state_->profile->events.push_back(
          {message("{} nodes", stage.steps.size()), "(planning)", "", start, duration, duration});
      profiled_time_ += duration;
    }
  }
  std::rotate(plans.begin(), found, found + 1);
  return *plans.front();
}

}  // namespace loadstone::cpu
