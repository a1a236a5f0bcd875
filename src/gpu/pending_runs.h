#pragma once

#include <deque>

#include "gpu/device.h"

namespace loadstone::gpu {

// A run of a partition that the device may still be working on.
struct PendingRun {
  std::shared_ptr<const Event> done;
  std::vector<IndexCheck> checks;
  const std::byte* status = nullptr;          // Where Memory::kStatus comes to the host.
  std::vector<std::shared_ptr<void>> memory;  // What the work uses, apart from the weights and the arena.
};

// `status` is the host's copy of Memory::kStatus.
void throw_if_check_failed(std::span<const IndexCheck> checks, const std::byte* status);

// For destructors. If the wait fails, the device is lost or the process is ending, and nothing runs any more.
void wait_quietly(const Event& event) noexcept;

// Those of one session. Safe to call from several threads.
class PendingRuns {
 public:
  void add(PendingRun run);

  // Each lets go of the runs that are done, and throws the first of their errors. The second waits for all.
  void collect() { retire(kMostPending); }
  void finish() { retire(0); }

  // Waits for all, and forgets their errors. No other thread may use the session.
  void abandon() noexcept;

 private:
  // Each holds copies of its inputs from the host, so the host may not get further ahead. This is enough to keep a
  // device busy.
  static constexpr size_t kMostPending = 32;

  void retire(size_t most_left);

  std::mutex mutex_;
  std::deque<PendingRun> runs_;
};

}  // namespace loadstone::gpu
