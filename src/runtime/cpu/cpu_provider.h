#pragma once

#include "runtime/provider.h"

namespace loadstone::cpu {

// Runs every node that the registry has.
class CpuProvider final : public Provider {
 public:
  // `on_tuned` sees each graph as it will run.
  explicit CpuProvider(std::function<void(const Graph&)> on_tuned = {}) : on_tuned_(std::move(on_tuned)) {}

  std::string_view name() const override { return "CPUExecutionProvider"; }
  std::shared_ptr<const Device> device() const override { return nullptr; }
  Claim claim(const Node& /*node*/, const Registry& /*registry*/) const override { return {}; }
  std::unique_ptr<Executable> compile(Graph& graph, const CompileContext& context) const override;

 private:
  std::function<void(const Graph&)> on_tuned_;
};

}  // namespace loadstone::cpu
