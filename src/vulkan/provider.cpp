#include "vulkan/provider.h"

#include "vulkan/kernels/passes.h"
#include "vulkan/words.h"
#include "vulkan/workspace.h"

namespace loadstone::vulkan {
namespace {

constexpr TypeSet kDeviceTypes = {ElementType::Float32, ElementType::Float16, ElementType::Bool};

bool has_bit(uint32_t bits, size_t index) { return index < 32 && (bits >> index & 1) != 0; }

// A float16 takes a float32's word. Rounding it where it is made gives every reader, and the host, the same value.
Kernel with_rounded_halves(Kernel kernel) {
  return [kernel = std::move(kernel)](KernelContext& context) {
    kernel(context);
    for (int i = 0; std::cmp_less(i, context.outputs().size()); ++i) {
      if (!context.has_output(i) || context.outputs()[i]->tensor.type() != ElementType::Float16) continue;
      const View output = output_view(context, i);
      map(context, {output}, {{shader::kToHalf}}, output);
    }
  };
}

// The workspaces of a session that no run is using.
class IdleWorkspaces {
 public:
  std::unique_ptr<Workspace> take(Account& account) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<Workspace>(account);
    std::unique_ptr<Workspace> workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }

  void keep(std::unique_ptr<Workspace> workspace) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(workspace));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
};

class PartExecutable final : public Executable {
 public:
  PartExecutable(LoadedPart part, Account& account, IdleWorkspaces& workspaces)
      : part_(std::move(part)), account_(account), workspaces_(workspaces) {}

  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    account_.gpu().device().require_usable();
    std::unique_ptr<Workspace> workspace = workspaces_.take(account_);
    workspace->run(part_, inputs, outputs, state.threads);
    workspaces_.keep(std::move(workspace));
  }

 private:
  LoadedPart part_;
  Account& account_;
  IdleWorkspaces& workspaces_;
};

class VulkanProvider final : public GpuProvider {
 public:
  VulkanProvider(const ProviderSettings& settings, const Registry& registry, const Optimizer& optimizer,
                 const Threads& threads)
      : registry_(registry),
        optimizer_(optimizer),
        threads_(threads),
        account_(Gpu::open(settings.device), settings.most_bytes) {}

  std::string_view name() const override { return kProviderName; }
  const Device* device() const override { return &account_.gpu(); }
  DeviceStatistics statistics() const override { return account_.statistics(); }

  Claim claim(const Node& node) const override {
    const KernelDefinition* kernel = kernels_.find(node);
    if (kernel == nullptr) return {"there is no shader for this operator"};
    Claim claim = {"", kernel->is_heavy, kernel->host_inputs | registry_.at(node).planning_inputs};
    for (size_t i = 0; i < node.inputs.size() && claim.refusal.empty(); ++i) {
      if (node.inputs[i] != nullptr && !claim.needs_on_host(i)) claim.refusal = refusal_of_input(node, i, *kernel);
    }
    for (const Variable* output : node.outputs) {
      const ElementType type = output != nullptr ? output->type() : ElementType::Undefined;
      if (claim.refusal.empty() && type != ElementType::Undefined && !kDeviceTypes.has(type))
        claim.refusal = message("it gives {}", type);
    }
    if (claim.refusal.empty() && kernel->refusal) claim.refusal = kernel->refusal(node);
    return claim.refusal.empty() ? claim : Claim{claim.refusal};
  }

  std::unique_ptr<Executable> compile(Graph& graph) const override {
    optimizer_.lay_out(graph);
    LoadedPart part;
    part.program = compile_part(
        graph, registry_, *this, threads_,
        [&](size_t step, const Node& node, const Operator& op) { part.steps[step] = load_step(node, op); });
    return std::make_unique<PartExecutable>(std::move(part), account_, workspaces_);
  }

 private:
  std::string refusal_of_input(const Node& node, size_t index, const KernelDefinition& kernel) const {
    const Variable& input = *node.inputs[index];
    if (input.type() == ElementType::Undefined) return message("the type of input {} is not known before a run", index);
    if (!kDeviceTypes.has(input.type()) && !has_bit(kernel.integer_inputs, index))
      return message("input {} is {}", index, input.type());
    if (input.rank() > shader::kMostAxes) return message("input {} has over {} axes", index, shader::kMostAxes);
    if (kernel.is_heavy && input.producer != nullptr && input.producer->is("DequantizeLinear") &&
        input.producer->inputs[0]->constant)
      return "its weights are quantized, which the CPU's integer kernels take";
    const auto limit = static_cast<int64_t>(account_.gpu().device().physical().largest_binding);
    const bool is_sliced = has_bit(kernel.sliced_inputs, index) && (input.rank() == 2 || !kFloats.has(input.type()));
    if (input.constant && input.constant->size() > limit / int64_t{kWordBytes} && !is_sliced)
      return message("input {} is over the device's limit of {} for a buffer", index, describe_bytes(limit));
    return "";
  }

  LoadedPart::Step load_step(const Node& node, const Operator& op) const {
    const KernelDefinition& definition = *kernels_.find(node);
    Loading loading = {node, op, account_, threads_};
    LoadedPart::Step step = {definition.load(loading), std::vector<Tensor>(node.inputs.size())};
    if (definition.needs_rounding) step.kernel = with_rounded_halves(std::move(step.kernel));
    const uint32_t handled = loading.taken_inputs | definition.host_inputs | registry_.at(node).planning_inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (Constant* weight = node.constant_input(i); weight != nullptr && !has_bit(handled, i))
        step.weights[i] = loading.take(static_cast<int>(i), "as it is", [&] { return weight->tensor(); });
    }
    return step;
  }

  const Registry& registry_;
  const Optimizer& optimizer_;
  const Threads& threads_;
  KernelSet kernels_;
  mutable Account account_;
  mutable IdleWorkspaces workspaces_;
};

}  // namespace

std::shared_ptr<const GpuProvider> open_provider(const ProviderSettings& settings, const Registry& registry,
                                                 const Optimizer& optimizer, const Threads& threads) {
  return std::make_shared<const VulkanProvider>(settings, registry, optimizer, threads);
}

std::vector<std::string> operator_names() { return KernelSet().names(); }

}  // namespace loadstone::vulkan
