#pragma once

#include <thread>

#include "ort_api/custom/kernels.h"
#include "ort_api/options.h"
#include "ort_api/plugins/fused_node_view.h"
#include "ort_api/plugins/library.h"

namespace loadstone::ort_api {

// A plug-in's provider for one session: the OrtEp, with its allocators, copies and streams. Kernels and tensors hold
// it.
class PluginInstance final : public KernelProvider, public std::enable_shared_from_this<PluginInstance> {
 public:
  // The devices are of one factory. `options` has the provider's own among its configuration entries.
  PluginInstance(std::vector<DeviceHandle> devices, const Options& options, const Logger& logger);
  ~PluginInstance() override;

  Ep& ep() const { return *ep_; }
  const std::string& name() const { return name_; }
  const PluginFactory& factory() const { return *devices_[0]->plugin; }
  std::vector<const ProviderDevice*> devices() const;
  const ProviderDevice& main_device() const { return *main_device_; }
  const std::shared_ptr<const KernelHost>& host() const { return host_; }
  // Each is null for a provider that works in the host's memory.
  const PluginMemory* memory() const { return memory_; }
  std::shared_ptr<const Device> device() const { return memory_ != nullptr ? memory_->device() : nullptr; }
  // Null if it only compiles.
  const KernelRegistry* kernels() const { return kernels_; }
  // A compiler may have kernels too, but only for copies.
  bool has_computing_kernels() const;
  // They are released with it.
  void keep(std::span<ComputeInfo* const> infos);
  const NodeView* keep_view(const NodeDescription& fused) { return fused_nodes_.emplace_back(fused).get(); }

  // The next three are for a provider with memory of its own.
  Tensor allocate(ElementType type, const Shape& shape, Stream* stream) const;
  Tensor upload_weight(const Tensor& weight) const;
  void copy(const Tensor& source, const Tensor& target, Stream* stream) const;
  Allocator& weight_allocator() const;

  // The stream of the run that this thread is in, which it borrows until its end. Null if the provider has none.
  PluginStream* stream_of_run() const;

  // Tells the provider of the run's start and end. Runs take turns unless it allows them side by side.
  void enclose_run(const RunOptions& options, const std::function<void()>& run) const;
  void set_dynamic_options(const Settings& options) const;

  const void* handle() const override { return ep_.get(); }
  Allocator* allocator_for(const MemoryInfo& memory) const override;
  Allocator& default_allocator() const override;

 private:
  struct ReleaseEp {
    EpFactory* factory;
    void operator()(Ep* ep) const;
  };

  void create_ep(const Options& options);
  void choose_memory();
  void create_allocators(const Settings& configuration);
  std::unique_lock<std::mutex> take_turn() const;
  std::unique_ptr<PluginStream> make_stream() const;
  // Null if the run has borrowed none.
  std::unique_ptr<PluginStream> take_back_stream() const;

  // In the order in which they are made, since each may need those before it until it is released.
  std::vector<DeviceHandle> devices_;
  std::shared_ptr<const KernelHost> host_;
  std::list<FusedNodeView> fused_nodes_;
  std::unique_ptr<Ep, ReleaseEp> ep_;
  std::string name_;
  const KernelRegistry* kernels_ = nullptr;
  const ProviderDevice* main_device_;
  const PluginMemory* memory_ = nullptr;
  PluginObject<TransferImpl> transfer_;
  std::vector<std::pair<const MemoryInfo*, PluginAllocator>> allocators_;
  std::vector<ComputeInfo*> compute_infos_;
  bool runs_concurrently_ = true;
  bool has_streams_ = false;
  mutable std::mutex run_mutex_;
  mutable std::mutex stream_mutex_;
  mutable std::vector<std::unique_ptr<PluginStream>> idle_streams_;
  mutable std::map<std::thread::id, std::unique_ptr<PluginStream>> lent_streams_;
};

// What a provider's options start with among a session's configuration entries.
std::string option_prefix_of(std::string_view provider);

}  // namespace loadstone::ort_api
