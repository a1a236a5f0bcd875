#include "gpu/pending_runs.h"

#include <cstring>

#include "base/format.h"

namespace loadstone::gpu {

void throw_if_check_failed(std::span<const IndexCheck> checks, const std::byte* status) {
  std::array<int32_t, 2> words{};
  std::memcpy(words.data(), status, sizeof words);
  const auto [failed_check, index] = words;
  if (failed_check == 0) return;
  if (failed_check < 0 || std::cmp_greater(failed_check, checks.size()))
    fail(ErrorCode::ProviderFail, "the GPU gave the status {}, which no check has.", failed_check);
  const auto& [before, after] = checks[failed_check - 1];
  // The shader has only the nearest int32 of a larger one.
  const bool is_exact = std::abs(int64_t{index}) <= 2'000'000'000;
  fail_argument("{} {}{}", before, is_exact ? message("{}", index) : "of over 2 billion", after);
}

void wait_quietly(const Event& event) noexcept try { event.wait(); } catch (...) {
  return;
}

void PendingRuns::add(PendingRun run) {
  const std::lock_guard lock(mutex_);
  runs_.push_back(std::move(run));
}

// Neither a wait nor a release holds the lock: releasing a caller's tensor may take Python's.
void PendingRuns::retire(size_t most_left) {
  for (;;) {
    PendingRun oldest;
    {
      const std::lock_guard lock(mutex_);
      if (runs_.empty() || (runs_.size() <= most_left && !runs_.front().done->is_done())) return;
      oldest = std::move(runs_.front());
      runs_.pop_front();
    }
    oldest.done->wait();
    try {
      throw_if_check_failed(oldest.checks, oldest.status);
    } catch (const Error& error) {
      throw error.within("in a run that did not wait");
    }
  }
}

void PendingRuns::abandon() noexcept {
  for (const PendingRun& run : runs_) wait_quietly(*run.done);
  runs_.clear();
}

}  // namespace loadstone::gpu
