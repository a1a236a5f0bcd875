#pragma once

#include <array>

#include "cuda/driver/modules.h"
#include "gpu/device.h"
#include "gpu/shaders/interface.h"

namespace loadstone::cuda {

// Launches as calls of kernels. The first run makes them one by one, and later runs replay them as a graph, so shapes
// that never come again do not pay for one. The copies stay outside it, since their addresses change.
class Recording final : public gpu::Recording {
 public:
  Recording(const Context& context, Modules& modules, int64_t cores, std::span<const gpu::Launch> launches,
            FunctionRef<gpu::Span(const gpu::Memory&)> locate);

  int64_t run(std::span<const gpu::Copy> uploads, std::span<const gpu::Copy> downloads, double used_share,
              const Threads& threads, Stream* stream) override;

 private:
  struct Call {
    FunctionHandle function;
    unsigned groups;
    bool starts_wave;
    std::vector<std::byte> parameters;
    std::array<Address, gpu::shader::kMostBuffers> buffers{};

    std::array<void*, 2> arguments() { return {parameters.data(), buffers.data()}; }
  };

  // A run that waits can be cancelled between these.
  struct Piece {
    std::vector<Call> calls;
    int64_t cost = 0;
    std::shared_ptr<GraphExecObject> graph;
  };

  void upload(const gpu::Copy& copy, StreamHandle stream) const;
  void enqueue(Piece& piece, StreamHandle stream) const;
  std::shared_ptr<GraphExecObject> graph_of(Piece& piece) const;

  const Context& context_;
  std::vector<Piece> pieces_ = std::vector<Piece>(1);
  bool has_run_ = false;
};

}  // namespace loadstone::cuda
