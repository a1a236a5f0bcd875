#include "vulkan/workspace.h"

#include <cstring>

#include "vulkan/words.h"

namespace loadstone::vulkan {
namespace {

struct Status {
  int32_t failed_check;
  int32_t index;
};

void throw_if_check_failed(const Script& script, const Range& downloaded) {
  Status status{};
  std::memcpy(&status, downloaded.mapped, sizeof status);
  if (status.failed_check == 0) return;
  const auto& [before, after] = script.checks.at(status.failed_check - 1);
  // The device has only the nearest int32 of a larger one.
  const bool is_exact = std::abs(int64_t{status.index}) <= 2'000'000'000;
  fail_argument("{} {} {}", before, is_exact ? message("{}", status.index) : "of over 2 billion", after);
}

}  // namespace

Workspace::Workspace(Account& account)
    : account_(account), gpu_(account.gpu()), copies_(gpu_.device()), done_(make_fence(gpu_.device())) {}

void Workspace::run(const LoadedPart& part, std::span<Value> inputs, std::span<Value> outputs, const Threads& threads) {
  PartPlan::fetch_inputs(part.program, inputs);
  Plan& plan = plan_for(part, inputs, threads);
  make_room(plan.values);
  if (!plan.recording) {
    ++account_.recordings;
    plan.recording.emplace(gpu_.device(), plan.script, [&](const Memory& memory) {
      if (memory.weight != nullptr) return *memory.weight;
      const int buffer = memory.buffer == Memory::kConstants ? plan.constants : memory.buffer;
      return range_of(plan.values.buffer(buffer)).part(memory.offset, memory.bytes);
    });
  }

  copies_.reset();
  const VkCommandBuffer arrivals = record_arrivals(plan);
  submit(arrivals, *plan.recording, record_departures(part, plan, outputs), threads);
  account_.dispatches += std::ssize(plan.script.dispatches);

  throw_if_check_failed(plan.script, status_);
  for (const auto& [staging, target] : downloads_) from_words(staging.mapped, *target, 0, target->size());
  downloads_.clear();
  staging_.clear();
  plan.values.release_inputs();
}

Workspace::Plan& Workspace::plan_for(const LoadedPart& part, std::span<const Value> inputs, const Threads& threads) {
  std::vector<std::unique_ptr<Plan>>& plans = plans_[&part];
  const auto found = std::ranges::find_if(plans, [&](const auto& plan) { return plan->values.fits(inputs); });
  if (found != plans.end()) {
    std::rotate(plans.begin(), found, found + 1);
    plans.front()->values.refresh(inputs, threads);
    return *plans.front();
  }

  if (plans.size() == kPlansKept) plans.pop_back();
  const PartPlan::Memory memory = {kWordBytes, kBufferAlignment, gpu_.device().physical().largest_allocation};
  Plan& plan = **plans.insert(plans.begin(), std::make_unique<Plan>(part.program, memory));
  plan.values.make(inputs, threads, [&](size_t number, const Operands& operands) {
    const LoadedPart::Step& step = part.steps.at(number);
    KernelContext context(operands, part.program.steps[number], step.weights, gpu_, plan.values, plan.script);
    step.kernel(context);
  });
  plan.constants = plan.values.add_lasting_buffer(plan.script.constants.size());
  plan.values.lay_out();
  return plan;
}

void Workspace::make_room(const PartPlan& plan) {
  const std::span<const size_t> sizes = plan.block_sizes();
  arena_.resize(std::max(arena_.size(), sizes.size()));
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (arena_[i] && arena_[i]->bytes >= sizes[i]) continue;
    for (auto& [part, plans] : plans_) {
      for (const std::unique_ptr<Plan>& other : plans) other->recording.reset();
    }
    // Some room to spare, for inputs that grow a little with each run. Under a limit, it could fail a run that fits.
    constexpr size_t kMostSpare = size_t{32} << 20;
    const size_t spare = arena_[i] && !account_.is_limited() ? std::min(sizes[i] / 4, kMostSpare) : 0;
    arena_[i].reset();
    arena_[i] = account_.take(std::min(sizes[i] + spare, gpu_.device().physical().largest_allocation));
  }
}

Range Workspace::stage(size_t bytes) { return *staging_.emplace_back(gpu_.take(MemoryPool::Kind::Host, bytes)); }

VkCommandBuffer Workspace::record_arrivals(const Plan& plan) {
  copies_.begin();
  copies_.barrier();
  const std::vector<std::byte>& constants = plan.script.constants;
  const Range staged_constants = stage(constants.size());
  std::memcpy(staged_constants.mapped, constants.data(), constants.size());
  copies_.copy(staged_constants, range_of(plan.values.buffer(plan.constants)), constants.size());
  for (const int value : plan.values.arrivals()) {
    const Tensor& tensor = plan.values.tensor(value);
    const bool is_on_host = tensor.storage().device == nullptr;
    const Range source = is_on_host ? stage(word_bytes_of(tensor)) : Gpu::range_of(tensor);
    if (is_on_host) {
      ++account_.uploads;
      to_words(tensor, 0, tensor.size(), source.mapped);
    }
    copies_.copy(source, range_of(plan.values.home_of(value)), word_bytes_of(tensor));
  }
  copies_.barrier();
  return copies_.end();
}

VkCommandBuffer Workspace::record_departures(const LoadedPart& part, const Plan& plan, std::span<Value> outputs) {
  copies_.begin();
  copies_.barrier();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int value = part.program.outputs[i];
    const Tensor& result = plan.values.tensor(value);
    const bool stays = device_of(outputs[i]) != nullptr;
    if (!plan.values.is_made_on_device(value)) {
      outputs[i] = stays ? result : on_device(result, nullptr);
      continue;
    }
    outputs[i] = stays ? gpu_.allocate(result.type(), result.shape()) : Tensor(result.type(), result.shape());
    const Range target = stays ? Gpu::range_of(outputs[i].tensor()) : stage(word_bytes_of(result));
    if (!stays) {
      ++account_.downloads;
      downloads_.push_back({target, &outputs[i].tensor()});
    }
    copies_.copy(range_of(plan.values.home_of(value)), target, word_bytes_of(result));
  }
  status_ = stage(sizeof(Status));
  copies_.copy(range_of(plan.values.buffer(plan.constants)), status_, sizeof(Status));
  copies_.barrier();
  return copies_.end();
}

void Workspace::submit(VkCommandBuffer arrivals, const Recording& work, VkCommandBuffer departures,
                       const Threads& threads) {
  std::vector<VkCommandBuffer> together = {arrivals};
  for (const VkCommandBuffer commands : work.submissions()) {
    threads.throw_if_cancelled();
    together.push_back(commands);
    if (commands == work.submissions().back()) together.push_back(departures);
    ++account_.submissions;
    gpu_.device().execute(together, done_.get());
    together.clear();
  }
}

}  // namespace loadstone::vulkan
