#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace loadstone {

// A cap on the memory that `allocate` has given out for one session, and that is not yet released.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  // Throws, and takes nothing, if that would pass the limit.
  void take(size_t bytes);
  void give_back(size_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

 private:
  size_t limit_;
  std::atomic<size_t> used_ = 0;
};

// While it lives, this thread's allocations count against the budget, or against none if that is null. A thread pool
// passes it on to its workers.
class BudgetScope {
 public:
  explicit BudgetScope(MemoryBudget* budget);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

  static MemoryBudget* current();

 private:
  MemoryBudget* outer_;
};

// Holds a part of the thread's budget, if it has one, for as long as it lives. It may end on any thread.
class MemoryCharge {
 public:
  // Each throws if the budget does not allow it.
  explicit MemoryCharge(size_t bytes = 0);
  void add(size_t bytes);
  size_t bytes() const { return bytes_; }

  MemoryCharge(MemoryCharge&&) noexcept = default;
  MemoryCharge& operator=(MemoryCharge&&) = delete;
  ~MemoryCharge();

 private:
  std::shared_ptr<MemoryBudget> budget_;
  size_t bytes_ = 0;
};

// Then a run takes no memory to spare and keeps none for later, so that whether it fits never depends on earlier runs.
inline bool memory_is_capped() { return BudgetScope::current() != nullptr; }

}  // namespace loadstone
