#include "gpu/workspace.h"

namespace loadstone::gpu {

Workspace::~Workspace() {
  if (unfinished_) wait_quietly(*unfinished_);
}

std::optional<PendingRun> Workspace::run(const LoadedPartition& partition, std::span<Value> inputs,
                                         std::span<Value> outputs, const RunState& state) {
  const Threads& threads = state.threads;
  PartitionPlan::fetch_inputs(partition.program, inputs, state.stream);
  Plan& plan = plan_for(partition, inputs, outputs, threads);
  const double used_share = fill_run_tables(partition.program, plan);
  make_room(plan.values);
  record_if_needed(plan, inputs);

  staged_ = 0;
  const std::vector<Copy> uploads = list_uploads(plan);
  std::vector<Copy> downloads = list_downloads(partition.program, plan, inputs, outputs);
  constexpr size_t kStatusBytes = 2 * sizeof(int32_t);
  const Staging status = stage(kStatusBytes);
  downloads.push_back({span_of(plan.values.buffer(plan.constants), {}).part(0, kStatusBytes), status.span});
  if (state.stream != nullptr && unfinished_) state.stream->wait_for(*unfinished_);
  memory_.submissions += plan.recording->run(uploads, downloads, used_share, threads, state.stream);
  memory_.launches += std::ssize(plan.list.launches);
  plan.values.release_inputs();

  unfinished_ = state.stream != nullptr ? state.stream->record() : nullptr;
  if (unfinished_) {
    if (!state.waits && downloads_.empty() && !unfinished_->is_done()) return hand_over(plan, status, inputs, outputs);
    std::exchange(unfinished_, nullptr)->wait();
  }
  throw_if_check_failed(plan.list.checks, status.data);
  for (Download& download : downloads_)
    std::copy_n(download.staged, download.target.byte_size(), download.target.data());
  downloads_.clear();
  // Next to such a copy, taking the memory anew costs nothing.
  constexpr size_t kLargestKeptStaging = size_t{16} << 20;
  for (Staging& staging : staging_) staging = staging.span.bytes > kLargestKeptStaging ? Staging() : staging;
  return std::nullopt;
}

// The next run takes other memory for its copies, since the device has yet to read these.
PendingRun Workspace::hand_over(const Plan& plan, const Staging& status, std::span<const Value> inputs,
                                std::span<Value> outputs) {
  PendingRun run = {unfinished_, plan.list.checks, status.data};
  for (Staging& staging : std::exchange(staging_, {})) run.memory.push_back(std::move(staging.owner));
  for (const Value& input : inputs) {
    if (device_of(input) != nullptr) run.memory.push_back(input.tensor().storage().owner);
  }
  for (Value& output : outputs) {
    if (device_of(output) == nullptr) continue;
    std::shared_ptr<void>& owner = output.tensor().storage().owner;
    const bool is_new = owner.use_count() == 1;
    run.memory.push_back(owner);
    // The count of its holders says whether the caller may have it without a copy, so this hold must not show.
    if (is_new) owner = std::make_shared<std::shared_ptr<void>>(owner);
  }
  return run;
}

Workspace::Plan& Workspace::plan_for(const LoadedPartition& partition, std::span<const Value> inputs,
                                     std::span<const Value> outputs, const Threads& threads) {
  std::vector<std::unique_ptr<Plan>>& plans = plans_[&partition];
  const auto found = std::ranges::find_if(plans, [&](const auto& plan) { return plan->values.fits(inputs, outputs); });
  if (found != plans.end()) {
    std::rotate(plans.begin(), found, found + 1);
    plans.front()->values.refresh(inputs, threads);
    return *plans.front();
  }

  if (plans.size() == kPlansKept) plans.pop_back();
  const PartitionPlan::Memory memory = {kBufferAlignment, gpu_.limits().largest_allocation};
  Plan& plan = **plans.insert(plans.begin(), std::make_unique<Plan>(partition.program, memory));
  plan.values.make(inputs, outputs, threads, [&](size_t number, const Operands& operands) {
    const LoadedPartition::Step& step = partition.steps.at(number);
    KernelContext context(operands, partition.program, number, step.weights, gpu_, step.capabilities, plan.values,
                          plan.list);
    step.kernel(context);
  });
  plan.constants = plan.values.add_lasting_buffer(plan.list.constants.size());
  plan.values.lay_out();
  memory_.count_shaders(plan.list.launches);
  return plan;
}

double Workspace::fill_run_tables(const PartitionProgram& program, Plan& plan) {
  double used_share = 0;
  for (const RunTable& table : plan.list.run_tables) {
    const PartitionStep& step = program.steps[table.step];
    const std::span integers(reinterpret_cast<int32_t*>(&plan.list.constants[table.offset]), table.count);
    try {
      used_share = std::max(used_share, table.fill(plan.values.operands_of(step), integers));
    } catch (const Error& error) {
      throw error.within(step.label.description);
    }
  }
  return used_share;
}

void Workspace::make_room(const PartitionPlan& plan) {
  const std::span<const size_t> sizes = plan.block_sizes();
  arena_.resize(std::max(arena_.size(), sizes.size()));
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t old_size = arena_[i].byte_size();
    if (old_size >= sizes[i]) continue;
    if (unfinished_) std::exchange(unfinished_, nullptr)->wait();
    for (auto& [partition, plans] : plans_) {
      for (const std::unique_ptr<Plan>& other : plans) other->recording.reset();
    }
    // Some room to spare, for inputs that grow a little with each run. Under a limit, it could fail a run that fits.
    constexpr size_t kMostSpare = size_t{32} << 20;
    const size_t spare = old_size > 0 && !memory_.is_limited() ? std::min(sizes[i] / 4, kMostSpare) : 0;
    const size_t size = std::min(sizes[i] + spare, gpu_.limits().largest_allocation);
    arena_[i] = {};
    arena_[i] = memory_.allocate(ElementType::Uint8, {static_cast<int64_t>(size)});
  }
}

// A recording names the caller's caches, so it serves only as long as those stay the same.
void Workspace::record_if_needed(Plan& plan, std::span<const Value> inputs) {
  const auto is_still = [&](size_t input, const BoundCache& bound) {
    const Storage& storage = inputs[input].tensor().storage();
    // A buffer's handle may have been given out again, but an address means the same whoever has it.
    const bool is_same = gpu_.has_addresses() || (storage.owner != nullptr && bound.owner.lock() == storage.owner);
    return is_same && bound.span.buffer == storage.buffer && bound.span.offset == storage.offset;
  };
  if (plan.recording && std::ranges::equal(plan.values.inputs_in_place(), plan.caches, is_still)) return;
  plan.caches.clear();
  for (const size_t input : plan.values.inputs_in_place())
    plan.caches.push_back({inputs[input].tensor().storage().owner, Span::of(inputs[input].tensor())});
  ++memory_.recordings;
  plan.recording.reset();
  plan.recording = gpu_.record(plan.list.launches, [&](const Memory& memory) {
    if (memory.weight != nullptr) return Span{memory.weight, memory.offset, memory.bytes};
    const int buffer = memory.buffer == Memory::kConstants ? plan.constants : memory.buffer;
    return span_of(plan.values.buffer(buffer), inputs).part(memory.offset, memory.bytes);
  });
}

Span Workspace::span_of(const PartitionPlan::Buffer& buffer, std::span<const Value> inputs) const {
  if (buffer.input != kAbsent) return Span::of(inputs[buffer.input].tensor());
  return Span::of(arena_[buffer.block]).part(buffer.offset, buffer.bytes);
}

Staging Workspace::stage(size_t bytes) {
  if (staged_ == staging_.size()) staging_.emplace_back();
  Staging& kept = staging_[staged_++];
  if (!kept.owner || kept.span.bytes < bytes) {
    kept = {};
    kept = gpu_.allocate_staging(bytes);
  }
  return {kept.owner, kept.span.part(0, bytes), kept.data};
}

std::vector<Copy> Workspace::list_uploads(const Plan& plan) {
  std::vector<Copy> copies;
  const auto upload = [&](std::span<const std::byte> bytes, const PartitionPlan::Buffer& buffer) {
    const Staging staging = stage(bytes.size());
    copies.push_back({staging.span, span_of(buffer, {}), bytes.data(), staging.data});
  };
  upload(plan.list.constants, plan.values.buffer(plan.constants));
  for (const int value : plan.values.uploads()) {
    const Tensor& tensor = plan.values.tensor(value);
    if (tensor.storage().device != nullptr) {
      copies.push_back({Span::of(tensor), span_of(plan.values.buffer_holding(value), {})});
    } else {
      ++memory_.uploads;
      upload({tensor.data(), tensor.byte_size()}, plan.values.buffer_holding(value));
    }
  }
  return copies;
}

std::vector<Copy> Workspace::list_downloads(const PartitionProgram& program, const Plan& plan,
                                            std::span<const Value> inputs, std::span<Value> outputs) {
  std::vector<Copy> copies;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int value = program.outputs[i];
    const Tensor& result = plan.values.tensor(value);
    const bool stays = device_of(outputs[i]) != nullptr;
    if (!plan.values.is_made_on_device(value)) {
      outputs[i] = stays ? result : on_device(result, nullptr);
      continue;
    }
    const PartitionPlan::Buffer& buffer = plan.values.buffer_holding(value);
    const Span source = span_of(buffer, inputs).part(0, result.byte_size());
    if (stays && buffer.input != kAbsent) {
      outputs[i] = Tensor(result.type(), result.shape(), inputs[buffer.input].tensor().storage());
    } else if (stays) {
      if (!has_layout_of(outputs[i], result)) outputs[i] = gpu_.allocate(result.type(), result.shape());
      copies.push_back({source, Span::of(outputs[i].tensor())});
    } else if (const auto same = std::ranges::find(downloads_, value, &Download::value); same != downloads_.end()) {
      outputs[i] = same->target;
    } else {
      ++memory_.downloads;
      const Staging staging = stage(result.byte_size());
      outputs[i] = downloads_.emplace_back(Download{value, staging.data, Tensor(result.type(), result.shape())}).target;
      copies.push_back({source, staging.span});
    }
  }
  return copies;
}

}  // namespace loadstone::gpu
