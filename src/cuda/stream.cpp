#include "cuda/stream.h"

#include "base/format.h"
#include "gpu/pending_runs.h"

namespace loadstone::cuda {

CudaStream::~CudaStream() {
  context_.release([&] {
    for (const PendingCopy& copy : copies_) gpu::wait_quietly(*copy.done);
    if (is_owned_) context_.cu().cuStreamDestroy_v2(handle_);
  });
}

void CudaStream::copy(const Tensor& source, const Tensor& target) {
  const Context::Scope scope(context_);
  require_not_capturing(context_, handle_);
  context_.copy(source.storage().offset, target.storage().offset, source.byte_size(), handle_);
  PendingCopy copy = {record(), source.storage().owner, target.storage().owner};
  const std::lock_guard lock(mutex_);
  copies_.push_back(std::move(copy));
}

std::unique_ptr<Event> CudaStream::record() {
  const Context::Scope scope(context_);
  require_not_capturing(context_, handle_);
  release_finished_copies();
  return context_.record(handle_);
}

void CudaStream::synchronize() {
  Stream::synchronize();
  release_finished_copies();
}

// They are released without the lock, since releasing a caller's tensor may take Python's.
void CudaStream::release_finished_copies() {
  std::vector<PendingCopy> finished;
  const std::lock_guard lock(mutex_);
  for (; !copies_.empty() && copies_.front().done->is_done(); copies_.pop_front())
    finished.push_back(std::move(copies_.front()));
}

void require_not_capturing(const Context& context, StreamHandle stream) {
  int status = 0;
  context.check(context.cu().cuStreamIsCapturing(stream, &status), "asking about a stream");
  if (status == 0) return;
  fail_argument(
      "the stream is being captured into a CUDA graph. Run the session outside the capture: it replays a graph of its "
      "own.");
}

}  // namespace loadstone::cuda
