#include "ort_api/plugins/instance.h"

#include "base/utf8.h"
#include "ort_api/plugins/kernel_registry.h"
#include "ort_api/run_options.h"

namespace loadstone::ort_api {

std::string option_prefix_of(std::string_view provider) { return message("ep.{}.", lower_case(provider)); }

void PluginInstance::ReleaseEp::operator()(Ep* ep) const { notify_client(factory->release_ep, factory, ep); }

PluginInstance::PluginInstance(std::vector<DeviceHandle> devices, const Options& options, const Logger& logger)
    : devices_(std::move(devices)),
      host_(std::make_shared<KernelHost>(KernelHost{{}, logger, options.configuration, {.threads = 1}, this})),
      ep_(nullptr, {&factory().functions()}),
      main_device_(devices_[0].get()) {
  create_ep(options);
  if (const auto get_kernels = since(24, *ep_, &Ep::kernel_registry)) call_checked(get_kernels, ep_.get(), &kernels_);
  choose_memory();
  transfer_ = factory().make_transfer();
  if (const auto ask = since(24, *ep_, &Ep::runs_concurrently)) call_checked(ask, ep_.get(), &runs_concurrently_);
  create_allocators(options.configuration);
  has_streams_ = memory_ != nullptr && factory().has_streams();
}

bool PluginInstance::has_computing_kernels() const {
  const auto computes = [](const auto& entry) { return !entry.first.starts_with("Memcpy"); };
  return kernels_ != nullptr && std::ranges::any_of(kernels_->entries, computes);
}

PluginInstance::~PluginInstance() {
  idle_streams_.clear();
  if (!compute_infos_.empty())
    notify_client(ep_->release_compute_infos, ep_.get(), compute_infos_.data(), compute_infos_.size());
}

void PluginInstance::create_ep(const Options& options) {
  std::vector<const HardwareDevice*> hardware;
  std::vector<const KeyValuePairs*> metadata;
  for (const DeviceHandle& device : devices_) {
    hardware.push_back(device->hardware);
    metadata.push_back(&device->metadata);
  }
  EpFactory& functions = factory().functions();
  Ep* made = nullptr;
  call_checked(functions.create_ep, &functions, hardware.data(), metadata.data(), hardware.size(), &options,
               &host_->logger, &made);
  ep_.reset(made);
  if (made == nullptr || made->version < 23 || made->get_capability == nullptr)
    fail(ErrorCode::ProviderFail, "CreateEp gave no provider that can take nodes.");
  name_ = text_from(made->name, *made);
  if (name_.empty()) fail(ErrorCode::ProviderFail, "its provider has no name.");
}

void PluginInstance::choose_memory() {
  const MemoryInfo* wanted = nullptr;
  if (const auto ask = since(27, *ep_, &Ep::default_memory)) call_checked(ask, ep_.get(), &wanted);
  if (wanted == nullptr) wanted = main_device_->memory;
  if (wanted == nullptr || is_host_memory(*wanted)) return;
  memory_ = factory().memory_like(*wanted);
  const auto owner = std::ranges::find_if(devices_, [&](const DeviceHandle& device) {
    return device->memory != nullptr && is_same_memory(*device->memory, *wanted);
  });
  if (memory_ == nullptr || owner == devices_.end())
    fail(ErrorCode::ProviderFail, "its default memory is not that of one of its devices.");
  main_device_ = owner->get();
}

void PluginInstance::create_allocators(const Settings& configuration) {
  const std::string prefix = option_prefix_of(name_);
  KeyValuePairs arena;
  for (const auto& [key, value] : configuration) {
    if (key.starts_with(prefix + "arena.")) arena.set(key.substr(prefix.size()), value);
  }
  for (const MemoryInfo* info : {main_device_->memory, main_device_->pinned_memory, main_device_->weight_memory}) {
    if (info == nullptr) continue;
    PluginAllocator& allocator =
        allocators_.emplace_back(info, PluginAllocator(nullptr, {&factory().functions()})).second;
    if (ep_->create_allocator == nullptr) {
      allocator = factory().make_allocator(*info, arena.pairs().empty() ? nullptr : &arena);
    } else {
      Allocator* made = nullptr;
      call_checked(ep_->create_allocator, ep_.get(), info, &made);
      allocator.reset(made);
    }
    if (!allocator) allocators_.pop_back();
  }
  if (memory_ != nullptr && allocator_for(memory_->info()) == nullptr)
    fail(ErrorCode::ProviderFail, "it has no allocator for its memory.");
}

std::vector<const ProviderDevice*> PluginInstance::devices() const {
  std::vector<const ProviderDevice*> all;
  all.reserve(devices_.size());
  for (const DeviceHandle& device : devices_) all.push_back(device.get());
  return all;
}

void PluginInstance::keep(std::span<ComputeInfo* const> infos) {
  std::ranges::remove_copy(infos, std::back_inserter(compute_infos_), nullptr);
}

Allocator* PluginInstance::allocator_for(const MemoryInfo& memory) const {
  for (const auto& [info, allocator] : allocators_) {
    if (is_same_memory(*info, memory)) return allocator.get();
  }
  return nullptr;
}

Allocator& PluginInstance::default_allocator() const {
  return memory_ != nullptr ? *allocator_for(memory_->info()) : host_allocator();
}

Allocator& PluginInstance::weight_allocator() const {
  const bool has_own = memory_ != nullptr && allocators_.back().first == main_device_->weight_memory;
  return has_own ? *allocators_.back().second : default_allocator();
}

Tensor PluginInstance::allocate(ElementType type, const Shape& shape, Stream* stream) const {
  return memory_->allocate_with(default_allocator(), shared_from_this(), type, shape, stream);
}

Tensor PluginInstance::upload_weight(const Tensor& weight) const {
  Tensor uploaded =
      memory_->allocate_with(weight_allocator(), shared_from_this(), weight.type(), weight.shape(), nullptr);
  copy(weight, uploaded, nullptr);
  return uploaded;
}

void PluginInstance::copy(const Tensor& source, const Tensor& target, Stream* stream) const {
  memory_->copy_with(transfer_.get(), source, target, stream);
}

PluginStream* PluginInstance::stream_of_run() const {
  if (!has_streams_) return nullptr;
  const std::lock_guard lock(stream_mutex_);
  std::unique_ptr<PluginStream>& lent = lent_streams_[std::this_thread::get_id()];
  if (!lent && idle_streams_.empty()) {
    lent = make_stream();
  } else if (!lent) {
    lent = std::move(idle_streams_.back());
    idle_streams_.pop_back();
  }
  return lent.get();
}

std::unique_ptr<PluginStream> PluginInstance::make_stream() const {
  StreamImpl* made = nullptr;
  EpFactory& functions = factory().functions();
  if (ep_->create_stream != nullptr) {
    call_checked(ep_->create_stream, ep_.get(), main_device_->memory, &made);
  } else if (functions.create_stream != nullptr) {
    call_checked(functions.create_stream, &functions, main_device_->memory, nullptr, &made);
  }
  return made != nullptr ? std::make_unique<PluginStream>(made, *memory_, transfer_.get(), nullptr) : nullptr;
}

std::unique_ptr<PluginStream> PluginInstance::take_back_stream() const {
  const std::lock_guard lock(stream_mutex_);
  auto entry = lent_streams_.extract(std::this_thread::get_id());
  return entry ? std::move(entry.mapped()) : nullptr;
}

std::unique_lock<std::mutex> PluginInstance::take_turn() const {
  return runs_concurrently_ ? std::unique_lock<std::mutex>() : std::unique_lock(run_mutex_);
}

void PluginInstance::enclose_run(const RunOptions& options, const std::function<void()>& run) const {
  const std::unique_lock turn = take_turn();
  // A stream on CUDA's memory reaches no partition, since their device is ours.
  if (options.stream != nullptr && &options.stream->device() != device().get()) options.stream->synchronize();
  RunSettings settings;
  if (options.provider_options != nullptr) settings.configuration = *options.provider_options;
  // A captured graph is replayed over the buffers of its first run, which we do not hold still. -1 turns capture off.
  const auto captures = since(26, *ep_, &Ep::captures_graphs);
  if (captures != nullptr && call_client(captures, ep_.get())) settings.configuration["gpu_graph_id"] = "-1";
  if (ep_->start_run != nullptr) call_checked(ep_->start_run, ep_.get(), &settings);
  try {
    run();
  } catch (...) {
    if (ep_->end_run != nullptr) notify_client(ep_->end_run, ep_.get(), &settings, true);
    take_back_stream();
    throw;
  }
  std::unique_ptr<PluginStream> stream = take_back_stream();
  if (ep_->end_run != nullptr) call_checked(ep_->end_run, ep_.get(), &settings, true);
  if (!stream) return;
  stream->end_run();
  const std::lock_guard lock(stream_mutex_);
  idle_streams_.push_back(std::move(stream));
}

void PluginInstance::set_dynamic_options(const Settings& options) const {
  if (ep_->set_dynamic_options == nullptr) return;
  const KeyValuePairs pairs(options);
  const std::unique_lock turn = take_turn();
  call_checked(ep_->set_dynamic_options, ep_.get(), pairs.keys().data(), pairs.values().data(), options.size());
}

}  // namespace loadstone::ort_api
