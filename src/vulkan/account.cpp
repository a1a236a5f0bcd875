#include "vulkan/account.h"

#include "base/format.h"
#include "vulkan/words.h"

namespace loadstone::vulkan {

std::shared_ptr<Range> Account::take(size_t bytes) {
  struct Charge {
    std::shared_ptr<std::atomic<int64_t>> used;
    int64_t bytes = 0;
    std::shared_ptr<Range> range;

    ~Charge() {
      if (used) *used -= bytes;
    }
  };
  const auto charge = std::make_shared<Charge>();
  charge->used = used_bytes_;
  const int64_t used = *used_bytes_ += charge->bytes = static_cast<int64_t>(bytes);
  if (used > most_bytes_) {
    fail(ErrorCode::ProviderFail, "out of GPU memory: the session needs {} or more, but gpu_mem_limit is {}.",
         describe_bytes(used), describe_bytes(most_bytes_));
  }
  charge->range = gpu_->take(MemoryPool::Kind::Device, bytes);
  for (int64_t peak = peak_bytes_; peak < used && !peak_bytes_.compare_exchange_weak(peak, used);) continue;
  return {charge, charge->range.get()};
}

Tensor Account::upload_weight(const Tensor& weight) {
  const std::shared_ptr<Range> range = take(word_bytes_of(weight));
  Tensor copy(weight.type(), weight.shape(), {gpu_.get(), range.get(), 0, range});
  gpu_->upload(weight, copy);
  weight_bytes_ += static_cast<int64_t>(word_bytes_of(weight));
  return copy;
}

}  // namespace loadstone::vulkan
