#include "gpu/provider.h"

#include <mutex>

#include "gpu/shaders/interface.h"
#include "gpu/workspace.h"

namespace loadstone::gpu {
namespace {

constexpr TypeSet kDeviceTypes = kFloat32 | kHalves | kBooleans;

// What a session's partitions share.
struct SessionState {
  SessionState(std::shared_ptr<const Gpu> gpu, int64_t most_bytes) : memory(std::move(gpu), most_bytes) {}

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
  std::mutex mutex;
  std::vector<std::unique_ptr<Workspace>> idle_workspaces;
};

class PartitionExecutable final : public Executable {
 public:
  PartitionExecutable(LoadedPartition partition, std::shared_ptr<SessionState> session)
      : partition_(std::move(partition)), session_(std::move(session)) {}

  // The host reads each run's status, so the work is done on return, and nothing is left on the stream.
  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    session_->memory.gpu()->require_usable();
    if (state.stream != nullptr) state.stream->synchronize();
    std::unique_ptr<Workspace> workspace = session_->take_workspace();
    workspace->run(partition_, inputs, outputs, state.threads);
    session_->keep_workspace(std::move(workspace));
  }

  std::span<const CachePorts> caches() const override { return partition_.program.caches; }

 private:
  LoadedPartition partition_;
  std::shared_ptr<SessionState> session_;
};

class GpuProvider final : public Provider {
 public:
  GpuProvider(std::string name, std::shared_ptr<const Gpu> gpu, int64_t most_bytes)
      : name_(std::move(name)), session_(std::make_shared<SessionState>(std::move(gpu), most_bytes)) {}

  std::string_view name() const override { return name_; }
  std::shared_ptr<const Device> device() const override { return session_->memory.gpu(); }
  DeviceStatistics statistics() const override { return session_->memory.statistics(); }

  Claim claim(const Node& node, const Registry& registry) const override {
    const KernelDefinition* kernel = kernels_.find(node);
    if (kernel == nullptr) return {"there is no shader for this operator"};
    const OperatorDefinition& definition = registry.at(node);
    Claim claim = kernel->claim;
    claim.host_inputs |= definition.planning_inputs;
    for (size_t i = 0; i < node.inputs.size() && claim.refusal.empty(); ++i) {
      if (node.inputs[i] != nullptr && !claim.needs_on_host(i)) claim.refusal = refusal_of_input(node, i, *kernel);
    }
    for (const Variable* output : node.outputs) {
      const ElementType type = output != nullptr ? output->type() : ElementType::Undefined;
      if (claim.refusal.empty() && type != ElementType::Undefined && !kDeviceTypes.has(type))
        claim.refusal = message("it gives {}", type);
    }
    if (claim.refusal.empty() && kernel->refusal) claim.refusal = kernel->refusal(node, *definition.create(node));
    return claim.refusal.empty() ? claim : Claim{claim.refusal};
  }

  std::unique_ptr<Executable> compile(Graph& graph, const CompileContext& context) const override {
    context.optimizer.lay_out(graph);
    LoadedPartition partition;
    partition.program = compile_partition(graph, context.registry, *this, context.threads,
                                          [&](size_t step, const Node& node, const Operator& op) {
                                            partition.steps[step] = load_step(node, op, context);
                                          });
    return std::make_unique<PartitionExecutable>(std::move(partition), session_);
  }

 private:
  std::string refusal_of_input(const Node& node, size_t index, const KernelDefinition& kernel) const {
    const Variable& input = *node.inputs[index];
    if (input.type() == ElementType::Undefined) return message("the type of input {} is not known before a run", index);
    if (!kDeviceTypes.has(input.type()) && !Claim::has(kernel.integer_inputs, index))
      return message("input {} is {}", index, input.type());
    if (input.rank() > shader::kMostAxes) return message("input {} has over {} axes", index, shader::kMostAxes);
    if (kernel.claim.is_heavy && input.producer != nullptr && input.producer->is("DequantizeLinear") &&
        input.producer->inputs[0]->constant)
      return "its weights are quantized, which the CPU's integer kernels take";
    const size_t limit = session_->memory.gpu()->limits().largest_binding;
    const bool is_sliced = Claim::has(kernel.sliced_inputs, index) && (input.rank() == 2 || !kFloats.has(input.type()));
    if (input.constant && stored_form(*input.constant).byte_size() > limit && !is_sliced) {
      return message("input {} is over the device's limit of {} for a buffer", index,
                     describe_bytes(static_cast<int64_t>(limit)));
    }
    return "";
  }

  LoadedPartition::Step load_step(const Node& node, const Operator& op, const CompileContext& context) const {
    const KernelDefinition& definition = *kernels_.find(node);
    LoadContext load = {node, op, session_->memory, context.threads};
    LoadedPartition::Step step = {definition.load(load), std::vector<Tensor>(node.inputs.size())};
    const uint32_t handled =
        load.taken_inputs | definition.claim.host_inputs | context.registry.at(node).planning_inputs;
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

}  // namespace

std::shared_ptr<const Provider> make_provider(std::string name, std::shared_ptr<const Gpu> gpu,
                                              const ProviderRequest& request) {
  return std::make_shared<const GpuProvider>(std::move(name), std::move(gpu), request.memory_limit);
}

std::vector<std::string> operator_names() { return KernelSet().names(); }

}  // namespace loadstone::gpu
