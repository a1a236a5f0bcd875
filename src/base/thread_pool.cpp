#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/allocator.h"
#include "base/format.h"
#include "base/memory_budget.h"
#include "base/platform/cores.h"
#include "base/platform/cpu.h"
#include "base/platform/float_mode.h"
#include "base/platform/process.h"
#include "base/stop_poller.h"

namespace loadstone {
namespace {

constexpr int kMostThreads = 1024;

// Long enough to bridge the serial steps between two parallel loops of a run, and short enough that an idle session
// is asleep at once to a person.
constexpr std::chrono::microseconds kSpinTime(500);

// Returns whether `ready` came true within the spin time.
template <class Condition>
bool spin_until(const Condition& ready) {
  constexpr int kChecksPerClockRead = 64;
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < kChecksPerClockRead; ++i) {
      if (ready()) return true;
      platform::relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

// The workers of one process.
//
// `gate_` holds the loop's number, whether workers may still join it, and how many have. A worker touches the loop
// only after joining, and the caller returns only when the gate is shut and empty. So the caller never waits for a
// worker that is still asleep.
class ThreadPool::Crew {
 public:
  Crew(int size, int64_t process) : process_(process), shares_(static_cast<size_t>(size)) {
    workers_.reserve(shares_.size());
    for (int thread = 1; thread < size; ++thread) {
      try {
        workers_.emplace_back([this, thread] { serve(thread); });
      } catch (const std::exception&) {
        break;  // The system refuses more threads. Those that did start take over the shares of the rest.
      }
    }
  }

  ~Crew() {
    stopping_ = true;
    announce(gate_.load() + kNextLoop);
    for (std::thread& worker : workers_) worker.join();
  }

  int64_t process() const { return process_; }

  void run(int64_t count, Task task) {
    const auto size = std::ssize(shares_);
    for (int64_t i = 0; i < size; ++i) {
      shares_[i].next.store((count * i + size - 1) / size, std::memory_order_relaxed);
      shares_[i].end = (count * (i + 1) + size - 1) / size;
    }
    task_ = &task;
    flush_denormals_ = platform::DenormalMode::flushing();
    budget_ = BudgetScope::current();
    announce((gate_.load(std::memory_order_relaxed) + kNextLoop) | kOpen);

    work(0);

    gate_.fetch_and(~kOpen);
    const auto all_left = [&] { return (gate_.load(std::memory_order_acquire) & kJoined) == 0; };
    while (!spin_until(all_left)) std::this_thread::yield();
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
  }

 private:
  static constexpr uint64_t kJoined = 0xFFFF;
  static constexpr uint64_t kOpen = kJoined + 1;
  static constexpr uint64_t kNextLoop = 2 * kOpen;

  struct alignas(kAlignment) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void announce(uint64_t gate) {
    gate_.store(gate);
    if (sleepers_.load() > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
  }

  void serve(int thread) {
    platform::settle_worker(thread);
    uint64_t last_loop = 0;
    const auto has_news = [&] { return gate_.load() / kNextLoop != last_loop; };
    while (true) {
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, has_news);
        --sleepers_;
      }
      uint64_t gate = gate_.load();
      while ((gate & kOpen) != 0 && !gate_.compare_exchange_weak(gate, gate + 1)) {
      }
      last_loop = gate / kNextLoop;
      if ((gate & kOpen) != 0) {
        const platform::DenormalMode mode(flush_denormals_);
        const BudgetScope scope(budget_);
        work(thread);
        gate_.fetch_sub(1, std::memory_order_release);
      }
      if (stopping_) return;
    }
  }

  // Runs this thread's share, then helps with the others.
  void work(int thread) noexcept {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(thread + i) % shares_.size()];
        while (share.next.load(std::memory_order_relaxed) < share.end && !failed_.load(std::memory_order_relaxed)) {
          const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
          if (task < share.end) (*task_)(task, thread);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::atomic<uint64_t> gate_ = 0;
  const Task* task_ = nullptr;
  bool flush_denormals_ = false;
  MemoryBudget* budget_ = nullptr;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> sleepers_ = 0;
  std::exception_ptr error_;
  int64_t process_;
  std::vector<Share> shares_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(int size) : size_(size != 0 ? size : std::min(platform::usable_cores(), kMostThreads)) {
  if (size < 0 || size > kMostThreads) {
    fail_argument("{} threads were asked for. Give 1 to {}, or 0 for one per core.", size, kMostThreads);
  }
}

// After a fork, the parent's crew has no threads to join and its mutex may be held for ever. It is leaked.
ThreadPool::~ThreadPool() {
  if (crew_ && crew_->process() != platform::process_number()) std::ignore = crew_.release();
}

bool ThreadPool::try_run(int64_t count, Task task) {
  const int64_t process = platform::process_number();
  if (busy_in_process_.exchange(process, std::memory_order_acquire) == process) return false;
  const auto set_free = [](std::atomic<int64_t>* busy) { busy->store(0, std::memory_order_release); };
  const std::unique_ptr<std::atomic<int64_t>, decltype(set_free)> guard(&busy_in_process_, set_free);

  if (crew_ && crew_->process() != process) std::ignore = crew_.release();
  if (!crew_) crew_ = std::make_unique<Crew>(size_, process);
  crew_->run(count, task);
  return true;
}

void Threads::for_each(int64_t count, Task task) const {
  const auto checked = [&](int64_t number, int thread) {
    throw_if_cancelled();
    task(number, thread);
  };
  if (count > 1 && this->count() > 1 && pool_->try_run(count, checked)) return;
  for (int64_t number = 0; number < count; ++number) checked(number, 0);
}

void Threads::for_ranges(int64_t count, int64_t item_cost, FunctionRef<void(int64_t, int64_t)> body) const {
  // Several ranges for each thread even out a slow core, as long as each is worth fetching.
  constexpr int64_t kRangesPerThread = 4;
  // A run is cancelled only between ranges, so none may take much over a tenth of a second.
  constexpr double kMostCostPerRange = 1 << 26;
  constexpr int64_t kMostRanges = 1 << 16;
  const double cost = static_cast<double>(count) * static_cast<double>(item_cost);
  const double worthwhile = 2 * cost / kCostWorthSharing;
  const auto most = static_cast<double>(std::min(count, this->count() > 1 ? this->count() * kRangesPerThread : 1));
  auto ranges = static_cast<int64_t>(std::min(std::max(worthwhile, 1.0), most));
  const auto needed = std::min(cost / kMostCostPerRange, static_cast<double>(std::min(count, kMostRanges)));
  ranges = std::max(ranges, static_cast<int64_t>(std::max(needed, 0.0)));
  if (ranges > this->count()) ranges -= ranges % this->count();
  const auto start_of = [&](int64_t range) { return count / ranges * range + count % ranges * range / ranges; };
  for_each(ranges,
           [&](int64_t range, int) { ranges == 1 ? body(0, count) : body(start_of(range), start_of(range + 1)); });
}

void Threads::throw_cancelled() { fail(ErrorCode::Fail, "the run was cancelled."); }

void Threads::throw_if_told_to_stop() const {
  if (poller_->wants_stop()) throw_cancelled();
}

}  // namespace loadstone
