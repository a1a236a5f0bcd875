#include "gpu/session_memory.h"

#include "base/format.h"

namespace loadstone::gpu {

Tensor SessionMemory::allocate(ElementType type, const Shape& shape) {
  struct Charge {
    std::shared_ptr<std::atomic<int64_t>> used;
    int64_t bytes = 0;
    std::shared_ptr<void> memory;

    ~Charge() {
      if (used) *used -= bytes;
    }
  };
  const auto charge = std::make_shared<Charge>();
  charge->used = used_bytes_;
  const int64_t used = *used_bytes_ += charge->bytes = static_cast<int64_t>(Tensor(type, shape, {}).byte_size());
  if (used > most_bytes_) {
    fail(ErrorCode::ProviderFail, "out of GPU memory: the session needs {} or more, but gpu_mem_limit is {}.",
         describe_bytes(used), describe_bytes(most_bytes_));
  }
  Tensor tensor = gpu_->allocate(type, shape);
  charge->memory = std::exchange(tensor.storage().owner, charge);
  for (int64_t peak = peak_bytes_; peak < used && !peak_bytes_.compare_exchange_weak(peak, used);) continue;
  return tensor;
}

Tensor SessionMemory::upload_weight(const Tensor& weight) {
  Tensor copy = allocate(weight.type(), weight.shape());
  gpu_->upload(weight, copy);
  weight_bytes_ += static_cast<int64_t>(weight.byte_size());
  return copy;
}

void SessionMemory::count_shaders(std::span<const Launch> planned) {
  const std::lock_guard lock(mutex_);
  for (const Launch& launch : planned) ++shaders_[std::string(launch.shader)];
}

DeviceStatistics SessionMemory::statistics() const {
  const std::lock_guard lock(mutex_);
  return {submissions, launches, recordings, uploads, downloads, weight_bytes_, peak_bytes_, shaders_};
}

}  // namespace loadstone::gpu
