#include "base/stop_poller.h"

#include "base/platform/float_mode.h"

namespace loadstone {

bool StopPoller::ask() {
  if (has_stopped() || std::this_thread::get_id() != owner_) return has_stopped();
  const platform::DenormalMode ordinary(false);
  if (should_stop_()) return stopped_ = true;
  due_.store(platform::coarse_milliseconds() + kMillisecondsBetweenAsks, std::memory_order_relaxed);
  return false;
}

}  // namespace loadstone
