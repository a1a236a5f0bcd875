#pragma once

#include <deque>

#include "cuda/driver/context.h"

namespace loadstone::cuda {

class CudaStream final : public Stream {
 public:
  CudaStream(const Device& device, const Context& context, StreamHandle handle, bool is_owned)
      : device_(device), context_(context), handle_(handle), is_owned_(is_owned) {}
  ~CudaStream() override;
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  const Device& device() const override { return device_; }
  void copy(const Tensor& source, const Tensor& target) override;
  std::unique_ptr<Event> record() override;
  void wait_for(const Event& event) override { context_.wait_for(handle_, event); }
  void wait_for_device() override { context_.wait_for_unfinished(handle_); }
  void synchronize() override;
  void* handle() const override { return handle_; }

 private:
  // A copy with its tensors' memory.
  struct PendingCopy {
    std::unique_ptr<Event> done;
    std::shared_ptr<void> source, target;
  };

  void release_finished_copies();

  const Device& device_;
  const Context& context_;
  StreamHandle handle_;
  bool is_owned_;
  std::mutex mutex_;
  std::deque<PendingCopy> copies_;
};

// Within a Scope. A graph that the caller captured would keep memory of ours that later runs use.
void require_not_capturing(const Context& context, StreamHandle stream);

}  // namespace loadstone::cuda
