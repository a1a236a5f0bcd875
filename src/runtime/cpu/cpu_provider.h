#pragma once

#include "optimize/optimizer.h"
#include "runtime/provider.h"

namespace loadstone::cpu {

inline constexpr std::string_view kProviderName = "CPUExecutionProvider";

// Runs every node that the registry has. The registry must outlive what it compiles.
class CpuProvider final : public Provider {
 public:
  // `threads` pack the weights. `on_tuned` sees each graph as it will run.
  CpuProvider(const Registry& registry, const Optimizer& optimizer, Threads threads,
              std::function<void(const Graph&)> on_tuned = {})
      : registry_(registry), optimizer_(optimizer), threads_(threads), on_tuned_(std::move(on_tuned)) {}

  std::string_view name() const override { return kProviderName; }
  const Device* device() const override { return nullptr; }
  Claim claim(const Node& /*node*/) const override { return {}; }
  std::unique_ptr<Executable> compile(Graph& part) const override;

 private:
  const Registry& registry_;
  const Optimizer& optimizer_;
  Threads threads_;
  std::function<void(const Graph&)> on_tuned_;
};

}  // namespace loadstone::cpu
