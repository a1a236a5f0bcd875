#pragma once

#include <atomic>

#include "gpu/device.h"
#include "loadstone/gpu.h"

namespace loadstone::gpu {

// One session's memory on a GPU, with its limit, and the counts of the session's work there. Safe to call from several
// threads.
class SessionMemory {
 public:
  SessionMemory(std::shared_ptr<const Gpu> gpu, int64_t most_bytes) : gpu_(std::move(gpu)), most_bytes_(most_bytes) {}

  const std::shared_ptr<const Gpu>& gpu() const { return gpu_; }

  bool is_limited() const { return most_bytes_ < INT64_MAX; }

  // Each counts against the session's limit.
  Tensor allocate(ElementType type, const Shape& shape);
  Tensor upload_weight(const Tensor& weight);

  void count_shaders(std::span<const Launch> planned);
  DeviceStatistics statistics() const;

  std::atomic<int64_t> submissions = 0;
  std::atomic<int64_t> launches = 0;
  std::atomic<int64_t> recordings = 0;
  std::atomic<int64_t> uploads = 0;
  std::atomic<int64_t> downloads = 0;

 private:
  std::shared_ptr<const Gpu> gpu_;
  int64_t most_bytes_;
  // Shared with each piece of memory, since a weight's handle may stay in the graph.
  std::shared_ptr<std::atomic<int64_t>> used_bytes_ = std::make_shared<std::atomic<int64_t>>();
  std::atomic<int64_t> weight_bytes_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> shaders_;
};

}  // namespace loadstone::gpu
