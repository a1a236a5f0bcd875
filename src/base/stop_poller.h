#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "base/platform/process.h"

namespace loadstone {

// Asks a caller's function whether to stop: now and then, and only on the thread that made the poller.
class StopPoller {
 public:
  // The function must outlive the poller.
  explicit StopPoller(const std::function<bool()>& should_stop) : should_stop_(should_stop) {}

  // Any thread may call this, as often as it likes. After one yes, it is always yes.
  bool wants_stop() { return platform::coarse_milliseconds() >= due_.load(std::memory_order_relaxed) && ask(); }

  bool has_stopped() const { return stopped_.load(std::memory_order_relaxed); }

 private:
  // At once, to a person. Python may wait 5 ms for its lock each time, which is then a twentieth of the run.
  static constexpr int64_t kMillisecondsBetweenAsks = 100;

  bool ask();

  const std::function<bool()>& should_stop_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<int64_t> due_ = platform::coarse_milliseconds() + kMillisecondsBetweenAsks;
  std::atomic<bool> stopped_ = false;
};

}  // namespace loadstone
