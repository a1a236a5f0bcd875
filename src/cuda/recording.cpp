#include "cuda/recording.h"

#include "cuda/stream.h"
#include "gpu/waves.h"

namespace loadstone::cuda {
namespace {

// In multiply-adds: half a second at a third of the peak of a GTX 1070's core.
constexpr int64_t kPieceCostForCore = 33'000'000'000;
constexpr auto kBlock = static_cast<unsigned>(gpu::shader::kThreads);

}  // namespace

Recording::Recording(const Context& context, Modules& modules, int64_t cores, std::span<const gpu::Launch> launches,
                     FunctionRef<gpu::Span(const gpu::Memory&)> locate)
    : context_(context) {
  const std::vector<bool> starts = gpu::find_wave_starts(launches, locate);
  for (const gpu::Launch& launch : launches) {
    const int64_t cost = launch.groups * launch.group_cost;
    if (pieces_.back().cost > 0 && pieces_.back().cost + cost > cores * kPieceCostForCore) pieces_.emplace_back();
    pieces_.back().cost += cost;
    Call call = {modules.function_for(launch), static_cast<unsigned>(launch.groups),
                 starts[static_cast<size_t>(&launch - launches.data())], launch.parameters};
    for (size_t slot = 1; slot < launch.bindings.size(); ++slot)
      call.buffers.at(slot - 1) = locate(launch.bindings[slot]).offset;
    pieces_.back().calls.push_back(std::move(call));
  }
}

int64_t Recording::run(std::span<const gpu::Copy> uploads, std::span<const gpu::Copy> downloads, double /*used_share*/,
                       const Threads& threads, Stream* stream) {
  const auto enqueue_all = [&](StreamHandle handle) {
    for (const gpu::Copy& copy : uploads) upload(copy, handle);
    for (Piece& piece : pieces_) {
      if (stream == nullptr && &piece != pieces_.data())
        context_.check(context_.cu().cuStreamSynchronize(handle), "running on the GPU");
      threads.throw_if_cancelled();
      enqueue(piece, handle);
    }
    for (const gpu::Copy& copy : downloads)
      context_.copy(copy.source.offset, copy.target.offset, copy.source.bytes, handle);
  };
  if (stream == nullptr) {
    context_.run_and_wait(enqueue_all);
  } else {
    const Context::Scope scope(context_);
    const auto handle = static_cast<StreamHandle>(stream->handle());
    require_not_capturing(context_, handle);
    try {
      enqueue_all(handle);
    } catch (...) {
      context_.cu().cuStreamSynchronize(handle);
      throw;
    }
  }
  has_run_ = true;
  return std::ssize(pieces_);
}

// The bus carries one piece while the host stages the next.
void Recording::upload(const gpu::Copy& copy, StreamHandle stream) const {
  // Staging this takes a hundred microseconds, beside which one more call is nothing.
  constexpr size_t kStagedBytes = size_t{1} << 20;
  const size_t most = copy.data != nullptr ? kStagedBytes : copy.source.bytes;
  for (size_t first = 0; first < copy.source.bytes; first += most) {
    const size_t bytes = std::min(most, copy.source.bytes - first);
    copy.stage(first, bytes);
    context_.copy(copy.source.offset + first, copy.target.offset + first, bytes, stream);
  }
}

void Recording::enqueue(Piece& piece, StreamHandle stream) const {
  const Functions& cu = context_.cu();
  if (has_run_ && !piece.calls.empty()) {
    if (!piece.graph) piece.graph = graph_of(piece);
    return context_.check(cu.cuGraphLaunch(piece.graph.get(), stream), "launching a graph");
  }
  for (Call& call : piece.calls) {
    context_.check(
        cu.cuLaunchKernel(call.function, call.groups, 1, 1, kBlock, 1, 1, 0, stream, call.arguments().data(), nullptr),
        "launching a kernel");
  }
}

// It is built node by node, since capturing a stream would forbid many of the driver's calls to the program's other
// threads.
std::shared_ptr<GraphExecObject> Recording::graph_of(Piece& piece) const {
  constexpr std::string_view kDoing = "making a graph";
  const Functions& cu = context_.cu();
  GraphHandle made = nullptr;
  context_.check(cu.cuGraphCreate(&made, 0), kDoing);
  const std::unique_ptr<GraphObject, Result (*)(GraphHandle)> graph(made, cu.cuGraphDestroy);
  std::vector<GraphNodeHandle> last_wave, wave;
  for (Call& call : piece.calls) {
    if (call.starts_wave) last_wave = std::exchange(wave, {});
    std::array<void*, 2> arguments = call.arguments();
    const KernelNode node = {call.function, call.groups, 1, 1, kBlock, 1, 1, 0, arguments.data(), nullptr};
    const GraphNodeHandle* before = last_wave.empty() ? nullptr : last_wave.data();
    context_.check(cu.cuGraphAddKernelNode(&wave.emplace_back(), made, before, last_wave.size(), &node), kDoing);
  }
  GraphExecHandle ready = nullptr;
  context_.check(cu.cuGraphInstantiate_v2(&ready, made, nullptr, nullptr, 0), kDoing);
  return {ready, [&context = context_](GraphExecHandle own) {
            context.release([&] { context.cu().cuGraphExecDestroy(own); });
          }};
}

}  // namespace loadstone::cuda
