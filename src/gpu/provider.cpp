#include "gpu/provider.h"

#include <bit>
#include <mutex>

#include "base/memory_budget.h"
#include "base/strings.h"
#include "gpu/shaders/interface.h"
#include "gpu/trials.h"
#include "gpu/workspace.h"

namespace loadstone::gpu {
namespace {

// What a session's partitions share.
struct SessionState {
  SessionState(std::shared_ptr<const Gpu> gpu, int64_t most_bytes) : memory(std::move(gpu), most_bytes) {}
  ~SessionState() {
    pending.abandon();
    idle_workspaces.clear();
    memory.gpu()->release_idle_memory();
  }

  std::unique_ptr<Workspace> take_workspace() {
    const std::lock_guard lock(mutex);
    if (idle_workspaces.empty()) return std::make_unique<Workspace>(memory);
    std::unique_ptr<Workspace> workspace = std::move(idle_workspaces.back());
    idle_workspaces.pop_back();
    return workspace;
  }

  void keep_workspace(std::unique_ptr<Workspace> workspace) {
    const std::lock_guard lock(mutex);
    idle_workspaces.push_back(std::move(workspace));
  }

  SessionMemory memory;
  PendingRuns pending;
  std::mutex mutex;
  std::vector<std::unique_ptr<Workspace>> idle_workspaces;
};

class PartitionExecutable final : public Executable {
 public:
  PartitionExecutable(LoadedPartition partition, std::shared_ptr<SessionState> session)
      : session_(std::move(session)), partition_(std::move(partition)) {}
  // The device may still be reading the weights.
  ~PartitionExecutable() override { session_->pending.abandon(); }

  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    session_->memory.gpu()->require_usable();
    std::unique_ptr<Workspace> workspace = session_->take_workspace();
    if (std::optional<PendingRun> rest = workspace->run(partition_, inputs, outputs, state))
      session_->pending.add(std::move(*rest));
    session_->keep_workspace(std::move(workspace));
    session_->pending.collect();
  }

  std::span<const CachePorts> caches() const override { return partition_.program.caches; }

 private:
  std::shared_ptr<SessionState> session_;
  LoadedPartition partition_;
};

// What the known cases and the sessions share.
class GpuProvider : public Provider {
 public:
  GpuProvider(std::string name, std::shared_ptr<const Gpu> gpu, int64_t most_bytes)
      : name_(std::move(name)), session_(std::make_shared<SessionState>(std::move(gpu), most_bytes)) {}

  std::string_view name() const override { return name_; }
  std::shared_ptr<const Device> device() const override { return session_->memory.gpu(); }
  DeviceStatistics statistics() const override { return session_->memory.statistics(); }

  void finish_runs() const override { session_->pending.finish(); }

  Claim claim(const Node& node, const Registry& registry) const override {
    const KernelDefinition* kernel = kernels_.find(node);
    if (kernel == nullptr) return {"there is no shader for this operator"};
    const OperatorDefinition& definition = registry.at(node);
    Claim claim = kernel->claim;
    claim.host_inputs |= definition.planning_inputs;
    for (size_t i = 0; i < node.inputs.size() && claim.refusal.empty(); ++i) {
      if (node.inputs[i] != nullptr && !claim.needs_on_host(i))
        claim.refusal = refusal_of_input(node, i, *kernel, registry);
    }
    for (const Variable* output : node.outputs) {
      const ElementType type = output != nullptr ? output->type() : ElementType::Undefined;
      if (claim.refusal.empty() && type != ElementType::Undefined && !kernel->types.has(type))
        claim.refusal = message("it gives {}", type);
    }
    if (claim.refusal.empty() && kernel->refusal) claim.refusal = kernel->refusal(node, *definition.create(node));
    return claim.refusal.empty() ? claim : Claim{claim.refusal};
  }

  std::unique_ptr<Executable> compile(Graph& graph, const CompileContext& context) const override {
    context.optimizer.tune_for_gpu(graph);
    return compile_as_it_is(graph, context.registry, context.threads);
  }

  std::unique_ptr<Executable> compile_as_it_is(Graph& graph, const Registry& registry, const Threads& threads) const {
    LoadedPartition partition;
    partition.program =
        compile_partition(graph, registry, *this, threads, [&](size_t step, const Node& node, const Operator& op) {
          partition.steps[step] = load_step(node, op, registry, threads);
        });
    return std::make_unique<PartitionExecutable>(std::move(partition), session_);
  }

 protected:
  const KernelSet& kernels() const { return kernels_; }
  virtual Capabilities capabilities_for(const Node& node) const = 0;

 private:
  std::string refusal_of_input(const Node& node, size_t index, const KernelDefinition& kernel,
                               const Registry& registry) const {
    const Variable& input = *node.inputs[index];
    if (input.type() == ElementType::Undefined) return message("the type of input {} is not known before a run", index);
    if (!kernel.types.has(input.type()) && !Claim::has(kernel.integer_inputs, index))
      return message("input {} is {}", index, input.type());
    if (input.rank() > shader::kMostAxes) return message("input {} has over {} axes", index, shader::kMostAxes);
    if (kernel.claim.is_heavy && input.producer != nullptr && input.producer->is("DequantizeLinear") &&
        input.producer->inputs[0]->constant && !GpuProvider::claim(*input.producer, registry).refusal.empty())
      return "its weights are quantized in a way that only the CPU takes";
    const size_t limit = session_->memory.gpu()->limits().largest_binding;
    const bool is_sliced = Claim::has(kernel.sliced_inputs, index) && (input.rank() == 2 || !kFloats.has(input.type()));
    if (input.constant && stored_form(*input.constant).byte_size() > limit && !is_sliced) {
      return message("input {} is over the device's limit of {} for a buffer", index,
                     describe_bytes(static_cast<int64_t>(limit)));
    }
    return "";
  }

  LoadedPartition::Step load_step(const Node& node, const Operator& op, const Registry& registry,
                                  const Threads& threads) const {
    const KernelDefinition& definition = *kernels_.find(node);
    const Capabilities capabilities = capabilities_for(node);
    LoadContext load = {node, op, session_->memory, threads, capabilities.paths};
    LoadedPartition::Step step = {definition.load(load), std::vector<Tensor>(node.inputs.size()), capabilities};
    const uint32_t handled = load.taken_inputs | definition.claim.host_inputs | registry.at(node).planning_inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (Constant* weight = node.constant_input(i); weight != nullptr && !Claim::has(handled, i))
        step.weights[i] = load.take(static_cast<int>(i), "as it is", [&] { return stored_form(*weight).tensor(); });
    }
    return step;
  }

  std::string name_;
  KernelSet kernels_;
  std::shared_ptr<SessionState> session_;
};

// For the known cases. It trusts the device, and takes it for a small one, so that a case has the same tiles
// everywhere.
class TrialProvider final : public GpuProvider {
 public:
  TrialProvider(const std::shared_ptr<const Gpu>& gpu, Paths paths)
      : GpuProvider("", gpu, INT64_MAX), capabilities_{paths, 4, gpu->capabilities().shared_bytes} {}

 private:
  Capabilities capabilities_for(const Node& /*node*/) const override { return capabilities_; }

  Capabilities capabilities_;
};

// A node of a 16-bit model may round its factors to that type, and no other may.
Paths paths_for_type_of(const Node& node) {
  const Variable* result = node.outputs[0];
  if (result == nullptr) return 0;
  const ElementType type = kHalves.has(result->type()) ? result->type() : result->hint.narrow_type;
  return kByteProducts | (type == ElementType::Float16    ? kHalfPaths
                          : type == ElementType::Bfloat16 ? kBfloatProducts
                                                          : kFloatPaths);
}

// It claims a node only once the device has passed the known cases of that node's shaders, and takes a faster path only
// after its case too.
class CheckedProvider final : public GpuProvider {
 public:
  CheckedProvider(std::string name, std::shared_ptr<const Gpu> gpu, const ProviderRequest& request)
      : GpuProvider(std::move(name), gpu, request.memory_limit),
        gpu_(std::move(gpu)),
        stream_(request.stream != nullptr && gpu_->has_addresses() ? gpu_->borrow_stream(request.stream) : nullptr),
        paths_(gpu_->capabilities().paths & ~(request.allows_tf32 ? kSplitProducts : kTf32Products)) {
    // Nearly every kernel needs this one, so another provider would do better.
    if (const std::string fault = fault_of("map"); !fault.empty()) fail(ErrorCode::ProviderFail, "{}", fault);
    const BudgetScope unlimited(nullptr);
    if ((paths_ & kHalfUnpacking) != 0) paths_ &= ~try_path(kHalfUnpacking, *gpu_, runner()).lost;
  }

  Stream* stream() const override { return stream_.get(); }
  std::string complaint() const override { return complaint_; }
  std::string slowdown() const override { return slowdown_; }

  Claim claim(const Node& node, const Registry& registry) const override {
    const Claim claim = GpuProvider::claim(node, registry);
    if (!claim.refusal.empty()) return claim;
    const std::string_view cases = kernels().find(node)->cases;
    if (!faults_.contains(cases)) faults_[cases] = fault_of(cases);
    if (faults_[cases].empty()) return claim;
    return {complaint_ = faults_[cases]};
  }

 private:
  GraphRunner runner() const {
    return [this](Graph& graph, const Registry& registry, Paths paths, std::vector<Value> inputs) {
      const TrialProvider trusting(gpu_, paths);
      std::vector<Value> outputs(graph.outputs.size());
      trusting.compile_as_it_is(graph, registry, Threads())->run(inputs, outputs, {});
      return outputs;
    };
  }

  // Returns what is wrong, unless giving up some paths mends it.
  std::string heed(const Verdict& verdict) const {
    if (verdict.fault.empty()) return "";
    const std::string fault = message("{} cannot be trusted: {}", in_quotes(gpu_->name()), verdict.fault);
    if (verdict.lost == 0) return fault;
    paths_ &= ~verdict.lost;
    if (slowdown_.empty()) slowdown_ = fault;
    return "";
  }

  std::string fault_of(std::string_view cases) const {
    const BudgetScope unlimited(nullptr);
    for (const std::string& name : split(cases, "|")) {
      if (std::string fault = heed(try_shader(name, *gpu_, runner())); !fault.empty()) return fault;
    }
    return "";
  }

  Capabilities capabilities_for(const Node& node) const override {
    const BudgetScope unlimited(nullptr);
    const Paths wanted = kernels().find(node)->paths & paths_for_type_of(node);
    for (Paths rest = wanted & paths_; rest != 0; rest &= rest - 1)
      heed(try_path(static_cast<Path>(1U << std::countr_zero(rest)), *gpu_, runner()));
    Capabilities capabilities = gpu_->capabilities();
    capabilities.paths = paths_ & (wanted | kBasicPaths);
    return capabilities;
  }

  std::shared_ptr<const Gpu> gpu_;
  std::unique_ptr<Stream> stream_;
  // These change only while the session loads.
  mutable Paths paths_;
  mutable std::map<std::string_view, std::string> faults_;
  mutable std::string complaint_;
  mutable std::string slowdown_;
};

}  // namespace

std::shared_ptr<const Provider> make_provider(std::string name, std::shared_ptr<const Gpu> gpu,
                                              const ProviderRequest& request) {
  return std::make_shared<const CheckedProvider>(std::move(name), std::move(gpu), request);
}

std::vector<std::string> operator_names() { return KernelSet().names(); }

}  // namespace loadstone::gpu
