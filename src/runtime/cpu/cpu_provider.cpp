#include "runtime/cpu/cpu_provider.h"

#include <array>
#include <atomic>

#include "base/memory_budget.h"
#include "runtime/cpu/workspace.h"

namespace loadstone::cpu {
namespace {

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(std::unique_ptr<const Program> program) : program_(std::move(program)) {}

  ~CpuExecutable() override {
    for (const std::atomic<Workspace*>& idle : idle_) delete idle.load();
  }

  void run(std::span<Value> inputs, std::span<Value> outputs, const RunState& state) const override {
    std::unique_ptr<Workspace> workspace = take_workspace();
    workspace->run(*program_, inputs, outputs, state);
    // Its arena, and the tensors in its plans, would count against a later run's cap.
    if (!memory_is_capped()) keep_workspace(std::move(workspace));
  }

  std::span<const CachePorts> caches() const override { return program_->caches; }

 private:
  std::unique_ptr<Workspace> take_workspace() const {
    for (std::atomic<Workspace*>& idle : idle_) {
      if (idle.load(std::memory_order_relaxed) == nullptr) continue;
      if (Workspace* workspace = idle.exchange(nullptr)) return std::unique_ptr<Workspace>(workspace);
    }
    return std::make_unique<Workspace>();
  }

  void keep_workspace(std::unique_ptr<Workspace> workspace) const {
    for (std::atomic<Workspace*>& idle : idle_) {
      Workspace* empty = nullptr;
      if (!idle.compare_exchange_strong(empty, workspace.get())) continue;
      std::ignore = workspace.release();
      return;
    }
  }

  std::unique_ptr<const Program> program_;
  // Without a mutex, which a forked child could inherit locked. More callers than this make workspaces of their own.
  mutable std::array<std::atomic<Workspace*>, 128> idle_{};
};

}  // namespace

std::unique_ptr<Executable> CpuProvider::compile(Graph& graph, const CompileContext& context) const {
  context.optimizer.tune_for_cpu(graph);
  if (on_tuned_) on_tuned_(graph);
  return std::make_unique<CpuExecutable>(compile_program(graph, context.registry, context.threads));
}

}  // namespace loadstone::cpu
