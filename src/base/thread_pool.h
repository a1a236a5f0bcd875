#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace loadstone {

class StopPoller;

// Receives a task's number and that of the thread that runs it, which is below the pool's size.
using Task = FunctionRef<void(int64_t task, int thread)>;

// Workers that help one caller at a time. They start on first use, spin briefly between loops, then sleep.
class ThreadPool {
 public:
  // `size` counts the caller. 0 means one thread for each core that the process may use.
  explicit ThreadPool(int size);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  // Runs tasks 0 to count - 1 in the caller's denormal mode and budget, and rethrows the first error. Returns false,
  // having run nothing, when the pool is serving another call.
  bool try_run(int64_t count, Task task);

 private:
  class Crew;

  int size_;
  std::atomic<int64_t> busy_in_process_ = 0;  // A process number, so that a forked child does not inherit "busy".
  std::unique_ptr<Crew> crew_;
};

// The threads that one run may use.
class Threads {
 public:
  Threads() = default;
  explicit Threads(ThreadPool* pool, const std::atomic<bool>* cancelled = nullptr, StopPoller* poller = nullptr)
      : pool_(pool), cancelled_(cancelled), poller_(poller) {}

  int count() const { return pool_ != nullptr ? pool_->size() : 1; }

  // For work inside a task, or too small to share.
  Threads alone() const { return Threads(nullptr, cancelled_, poller_); }

  // `cost` is the whole work, in units of about one float added to another in cache.
  Threads for_cost(int64_t cost) const { return cost < kCostWorthSharing ? alone() : *this; }

  // Runs tasks 0 to count - 1. Allocates nothing. Each thread starts on its own consecutive share, so that a chain
  // of loops over the same rows finds them in the same core's cache.
  void for_each(int64_t count, Task task) const;

  // Splits 0 to count - 1 into ranges, given the cost of one item.
  void for_ranges(int64_t count, int64_t item_cost, FunctionRef<void(int64_t first, int64_t last)> body) const;

  void throw_if_cancelled() const {
    if (cancelled_ != nullptr && cancelled_->load(std::memory_order_relaxed)) throw_cancelled();
    if (poller_ != nullptr) throw_if_told_to_stop();
  }

 private:
  // A few microseconds: sharing a loop costs about one, and moving its data between cores as much again.
  static constexpr int64_t kCostWorthSharing = 32768;

  [[noreturn]] static void throw_cancelled();
  void throw_if_told_to_stop() const;

  ThreadPool* pool_ = nullptr;
  const std::atomic<bool>* cancelled_ = nullptr;
  StopPoller* poller_ = nullptr;
};

}  // namespace loadstone
