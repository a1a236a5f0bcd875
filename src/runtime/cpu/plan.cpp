#include "runtime/cpu/plan.h"

#include "base/allocator.h"
#include "base/device.h"
#include "ops/evaluate.h"

namespace loadstone::cpu {

Plan::Plan(const PlannedStage& stage)
    : stage_(stage), operands_(stage.locals.size()), guards_(stage.imports.size()), locations_(stage.locals.size()) {
  for (int local = 0; local < std::ssize(operands_); ++local) {
    operands_[local].tensor = stage.locals[local].constant;
    locations_[local].root = local;
  }
  for (const Step& step : stage.steps) {
    for (const auto* locals : {&step.inputs, &step.outputs}) {
      for (const int local : *locals) ports_.push_back(local != kAbsent ? &operands_[local] : nullptr);
    }
  }
  Operand** port = ports_.data();
  for (const Step& step : stage.steps) {
    step_operands_.emplace_back(std::span(port, step.inputs.size()),
                                std::span(port + step.inputs.size(), step.outputs.size()));
    port += step.inputs.size() + step.outputs.size();
  }
}

bool Plan::fits(std::span<const Value> slots) const {
  for (size_t i = 0; is_made_ && i < stage_.imports.size(); ++i) {
    const Import& import = stage_.imports[i];
    if (!has_layout_of(slots[import.slot], operands_[import.local].tensor)) return false;
    if (!guards_[i].admits(slots[import.slot].tensor())) return false;
  }
  return is_made_;
}

void Plan::make(std::span<const Value> slots, const Threads& threads) {
  is_made_ = false;
  work_.clear();
  lifetimes_.clear();
  take_imports(slots);
  Aliasing aliasing(stage_, operands_, locations_);
  for (int number = 0; number < std::ssize(stage_.steps); ++number) {
    try {
      plan_step(number, threads, aliasing);
    } catch (const Error& error) {
      throw error.within(stage_.steps[number].label.description);
    }
  }
  lay_out_arena();
  is_made_ = true;
}

void Plan::take_imports(std::span<const Value> slots) {
  for (size_t i = 0; i < stage_.imports.size(); ++i) {
    const Import& import = stage_.imports[i];
    const Value& value = slots[import.slot];
    if (!value.is_tensor()) {
      fail_argument("{}: an input is {}, but must be a tensor.", stage_.steps[import.first_step].label.description,
                    value);
    }
    operands_[import.local].tensor =
        Tensor::borrow(value.tensor().type(), value.tensor().shape(), value.tensor().data());
    locations_[import.local] = {.root = import.local, .kind = Location::Kind::Import};
    if (import.elements_matter || import.is_length) guards_[i] = {value.tensor(), !import.elements_matter};
  }
}

void Plan::plan_step(int number, const Threads& threads, Aliasing& aliasing) {
  const Step& step = stage_.steps[number];
  requests_.clear();
  Planning planning(step_operands_[number], threads.count(), &requests_);
  for (Operand* output : planning.outputs()) {
    if (output != nullptr) output->row_stride = 0;
  }
  step.op->prepare(planning);
  if (step.length_import != kAbsent) guards_[step.length_import].limit_to(planning.capacity());

  if (step.runs_while_planning) {
    run_now(*step.op, *step.definition, planning, threads);
    for (const int output : step.outputs) {
      if (output != kAbsent) locations_[output] = {.root = output, .kind = Location::Kind::Fixed};
    }
  } else if (aliasing.place_outputs(number, requests_) && planning.has_output_elements()) {
    // A negative id marks the scratch memory of a piece of work.
    if (planning.scratch_bytes() > 0)
      lifetimes_.push_back({number, number, planning.scratch_bytes(), 0, ~static_cast<int>(work_.size())});
    work_.push_back({&step, step_operands_[number]});
  }
}

void Plan::lay_out_arena() {
  fresh_roots_.clear();
  moving_views_.clear();
  arena_locals_.clear();
  for (int local = 0; local < std::ssize(locations_); ++local) {
    const int root = locations_[local].root;
    const Location& buffer = locations_[root];
    if (buffer.kind == Location::Kind::Arena) {
      arena_locals_.push_back(local);
      if (root == local)
        lifetimes_.push_back({buffer.first_step, buffer.last_step, operands_[local].tensor.byte_size(), 0, local});
    } else if (root == local) {
      if (buffer.kind == Location::Kind::Fresh) fresh_roots_.push_back(local);
    } else if (buffer.kind == Location::Kind::Fixed) {
      point_at(local, operands_[root].tensor.storage());
    } else {
      moving_views_.push_back(local);
    }
  }

  arena_bytes_ = plan_memory(lifetimes_, kAlignment);
  for (const BufferLifetime& buffer : lifetimes_) {
    (buffer.id >= 0 ? locations_[buffer.id].offset : work_[~buffer.id].scratch_offset) = buffer.offset;
  }
  for (const int local : arena_locals_) {
    if (locations_[local].root != local) locations_[local].offset += locations_[locations_[local].root].offset;
  }
  bound_arena_ = nullptr;
}

void Plan::point_at(int local, const Storage& buffer) {
  operands_[local].tensor.storage() = {.buffer = buffer.buffer, .offset = buffer.offset + locations_[local].offset};
}

void Plan::bind(std::span<const Value> slots, std::byte* arena, BufferPool& pool) {
  if (arena != bound_arena_) {
    for (const int local : arena_locals_) point_at(local, {.buffer = arena});
    bound_arena_ = arena;
  }
  for (const Import& import : stage_.imports)
    operands_[import.local].tensor.storage() = slots[import.slot].tensor().storage();
  for (const int root : fresh_roots_) {
    Tensor& tensor = operands_[root].tensor;
    const int result = locations_[root].result;
    const Value* offered = result != kAbsent ? &slots[stage_.locals[result].export_slot] : nullptr;
    if (offered != nullptr && device_of(*offered) == nullptr && has_layout_of(*offered, operands_[result].tensor)) {
      tensor.storage() = offered->tensor().storage();
    } else {
      tensor = pool.make(tensor.type(), tensor.shape());
    }
  }
  for (const int local : moving_views_) point_at(local, operands_[locations_[local].root].tensor.storage());
}

void Plan::publish(std::span<Value> slots) {
  for (const int local : stage_.exports) {
    Tensor result = operands_[local].tensor;
    result.storage().owner = operands_[locations_[local].root].tensor.storage().owner;
    slots[stage_.locals[local].export_slot] = std::move(result);
  }
  for (const int root : fresh_roots_) operands_[root].tensor.storage().owner.reset();
  for (const Import& import : stage_.imports) operands_[import.local].tensor.storage().owner.reset();
}

}  // namespace loadstone::cpu
